package media

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
)

// decoderDelay is how many frames late the filters of every MP3 decoder give a sound.
const decoderDelay = 529

// maxMP3Junk is how much may lie between an MP3's tags and its first block.
const maxMP3Junk = 64 << 10

// Values of the fields of a block's header.
const mpeg25, mpeg2, layer3, mono = 0, 2, 1, 3

var (
	mpeg1Rates    = [...]int{44100, 48000, 32000}
	mpeg1Kilobits = [...]int{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}
	mpeg2Kilobits = [...]int{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}
)

const mp3RateAdvice = "export it at 44,100 Hz"

// isMPEGHeader reports whether b starts with a block's sync bits, and no reserved value.
func isMPEGHeader(b []byte) bool {
	return b[0] == 0xff && b[1]>>5 == 7 && b[1]>>3&3 != 1 && b[1]>>1&3 != 0 && b[2]>>4 != 15 && b[2]>>2&3 != 3
}

// readMP3 reads the first block at or after start.
func readMP3(file io.ReaderAt, start, size int64) (Sound, error) {
	const headerBytes = 200 // as far as the end of the encoder's delay and padding
	block, err := bytesAt(file, start, maxMP3Junk+headerBytes)
	if err != nil {
		return Sound{}, err
	}
	for ; !isMPEGHeader(block); start, block = start+1, block[1:] {
		if len(block) == headerBytes {
			return Sound{}, errors.New("no MP3 follows the file's ID3 tag: " + soundAdvice)
		}
	}
	version, layer, bitrate, mode := block[1]>>3&3, block[1]>>1&3, block[2]>>4, block[3]>>6
	switch {
	case layer != layer3:
		return Sound{}, unsupported("MPEG layer 1 or 2", soundAdvice)
	case version == mpeg25:
		return Sound{}, unsupported("an MP3 of less than 16,000 Hz", mp3RateAdvice)
	case bitrate == 0:
		return Sound{}, unsupported("an MP3 in free format", "export it at a standard bit rate")
	case hasMisreadBlock(block):
		return Sound{}, unsupported("an MP3 of 22,050 Hz at this bit rate", mp3RateAdvice)
	}
	s := Sound{
		Format: MP3, SampleRate: mpeg1Rates[block[2]>>2&3],
		Speakers: []Speaker{Left, Right}, // the decoder doubles a single channel
		Offset:   start, Size: size - start, Frames: -1,
	}
	blockFrames, stereoSideInfo, monoSideInfo := int64(1152), 32, 17
	if version == mpeg2 {
		s.SampleRate /= 2
		blockFrames, stereoSideInfo, monoSideInfo = 576, 17, 9
	}
	sideInfo := stereoSideInfo
	if mode == mono {
		sideInfo = monoSideInfo
	}
	info := block[4+sideInfo:]
	s.Delay, s.Frames = readInfoBlock(info, blockFrames)
	const hasByteCount = 2
	if s.Frames >= 0 && info[7]&hasByteCount != 0 {
		s.statedEnd = start + int64(binary.BigEndian.Uint32(info[12:]))
	}
	return s, nil
}

// readPaddedMP3 reads a file that starts as no sound does. Some MP3s have zeros or an APE tag there.
func readPaddedMP3(file io.ReaderAt, size int64) (Sound, error) {
	at, rate, err := newBlockFinder(file, span{0, min(size, maxMP3Junk)}).findRun()
	if rate == 0 {
		return Sound{}, cmp.Or(err, errors.New("not an Ogg Vorbis, MP3 or WAV file: "+soundAdvice))
	}
	return readMP3(file, at, size)
}

// hasMisreadBlock reports whether the decoder would turn an MP3 that starts with these blocks into noise.
// At 22,050 Hz, and bit rates such as 32 kbit/s, go-mp3 drops the last byte of each padded block.
func hasMisreadBlock(blocks []byte) bool {
	const layer3OfMPEG2, rate = 0xf2, 22050
	for len(blocks) >= 4 && isMPEGHeader(blocks) && blocks[1]&^1 == layer3OfMPEG2 && blocks[2]>>2&3 == 0 && blocks[2]>>4 != 0 {
		twice, padding := 144_000*mpeg2Kilobits[blocks[2]>>4]/rate, int(blocks[2]>>1&1)
		size := twice/2 + padding
		if (twice+padding)/2 != size {
			return true
		}
		blocks = blocks[min(size, len(blocks)):]
	}
	return false
}

// readInfoBlock reads the silent first block in which LAME and ffmpeg note how much they
// added at both ends of the sound. Without that note, the length is -1.
func readInfoBlock(info []byte, blockFrames int64) (delay, frames int64) {
	if name := string(info[:4]); name != "Xing" && name != "Info" {
		return 0, -1
	}
	// The flags say which of four fields follow. All have 4 bytes, but the seek table has 100.
	const hasBlockCount, hasSeekTable = 1, 4
	flags := info[7] & 15
	encoder := info[8+4*bits.OnesCount8(flags):]
	if flags&hasSeekTable != 0 {
		encoder = encoder[96:]
	}
	blocks := int64(binary.BigEndian.Uint32(info[8:]))
	if flags&hasBlockCount == 0 || blocks == 0 || encoder[0] != 'L' { // LAME, L3.99, Lavc or Lavf
		return blockFrames, -1
	}
	both := int64(binary.BigEndian.Uint32(encoder[20:]))
	before, after := both>>12&0xfff, both&0xfff
	return blockFrames + decoderDelay + before, max(blocks*blockFrames-before-after, 0)
}
