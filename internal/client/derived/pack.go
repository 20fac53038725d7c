package derived

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/satchel/satchel/internal/base/pace"
)

// A stored result is its size, and then blocks of S2, each after its own size. Sizes have 4 bytes.
// S2 makes pixels a tenth of their size, and unpacks them faster than the rest could be read. Its
// own stream format would add a checksum, and a megabyte of buffers for each sprite.
const (
	packFormat = 1 // part of every key
	blockSize  = 256 << 10
)

var le = binary.LittleEndian

// pack calls yield between blocks.
func pack(data []byte, yield func()) []byte {
	packed := le.AppendUint32(nil, uint32(len(data)))
	scratch := make([]byte, s2.MaxEncodedLen(min(len(data), blockSize)))
	for block := range slices.Chunk(data, blockSize) {
		encoded := s2.Encode(scratch, block)
		packed = append(le.AppendUint32(packed, uint32(len(encoded))), encoded...)
		pace.Yield()
		yield()
	}
	return packed
}

func unpack(packed []byte) (data []byte, ok bool) {
	if len(packed) < 4 || le.Uint32(packed) > maxWaiting {
		return nil, false
	}
	data, packed = make([]byte, le.Uint32(packed)), packed[4:]
	for block := range slices.Chunk(data, blockSize) {
		if len(packed) < 4 || uint64(le.Uint32(packed)) > uint64(len(packed)-4) {
			return nil, false
		}
		encoded := packed[4:][:le.Uint32(packed)]
		if size, _ := s2.DecodedLen(encoded); size != len(block) {
			return nil, false
		}
		if _, err := s2.Decode(block, encoded); err != nil {
			return nil, false
		}
		if packed = packed[4+len(encoded):]; len(packed) > 0 {
			pace.Yield()
		}
	}
	return data, len(packed) == 0
}
