package codec

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
)

// A chunk ends where a rolling hash of the last 64 bytes starts with cutBits zeros. So after an
// insertion the chunks end at the same content as before. These values give chunks of 64 KiB
// on average. Changing them, or gear, would stop players from reusing what they hold.
const (
	minChunk = 32 << 10
	cutBits  = 15
)

// gear gives each byte a random value for the rolling hash.
var gear = func() (values [256]uint64) {
	for i := range values {
		sum := sha256.Sum256([]byte{byte(i)})
		values[i] = binary.LittleEndian.Uint64(sum[:])
	}
	return values
}()

// chunkSize returns the size of the first chunk of data.
func chunkSize(data []byte) int {
	data = data[:min(len(data), chunks.MaxSize)]
	var hash uint64
	for i := minChunk; i < len(data); i++ {
		hash = hash<<1 + gear[data[i]]
		if hash>>(64-cutBits) == 0 {
			return i + 1
		}
	}
	return len(data)
}

// cut calls visit for each chunk of r. The bytes are valid until visit returns.
func cut(r io.Reader, visit func(chunk []byte) error) error {
	buf := make([]byte, 8*chunks.MaxSize)
	var rest []byte
	for ended := false; !ended; {
		kept := copy(buf, rest)
		n, err := io.ReadFull(r, buf[kept:])
		ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return err
		}
		rest = buf[:kept+n]
		for len(rest) >= chunks.MaxSize || ended && len(rest) > 0 {
			size := chunkSize(rest)
			if err := visit(rest[:size]); err != nil {
				return err
			}
			rest = rest[size:]
		}
	}
	return nil
}

// Cut returns the chunk table of an object of that size. Unless frames is nil, it also
// compresses each chunk by itself and writes it there.
func Cut(r io.Reader, size int64, frames io.Writer) (chunks.Table, error) {
	var table chunks.Table
	var encoder *zstd.Encoder
	var frame []byte
	if frames != nil {
		encoder = newEncoder(streamLevel(size), zstd.WithWindowSize(chunks.MaxSize))
	}
	err := cut(r, func(chunk []byte) (err error) {
		stored := len(chunk)
		if frames != nil {
			frame = encoder.EncodeAll(chunk, frame[:0])
			stored, err = frames.Write(frame)
		}
		table.Add(len(chunk), stored, release.Sum(chunk))
		return err
	})
	return table, err
}
