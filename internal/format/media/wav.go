package media

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// The format tags of a WAV's "fmt " chunk.
const (
	tagPCM        = 1
	tagFloat      = 3
	tagExtensible = 0xfffe // the real tag comes later in the chunk
)

// unknownLength is the least of the sizes that programs state when they write to a pipe,
// and so cannot go back to fill in the real one.
const unknownLength = 0x7fff0000

const (
	maxChannels = 32

	wavHeader = 12 // the bytes before the first chunk

	// maxChunks bounds the search for the samples in a damaged file.
	maxChunks = 1000
)

var le = binary.LittleEndian

// A chunk is a part of a WAV.
type chunk struct {
	name       string
	at, length int64  // of its body, as stated
	body       []byte // the start of that
}

// chunksOf yields the chunks in a span. It reads nothing of one until the one before is done with.
func chunksOf(file io.ReaderAt, in span) iter.Seq2[chunk, error] {
	const header, bodyBytes = 8, 64
	return func(yield func(chunk, error) bool) {
		for at, n, afterOdd := in.start, 0, false; at+header <= in.end && n < maxChunks; n++ {
			b, err := bytesAt(file, at, 1+header+bodyBytes)
			if err != nil {
				yield(chunk{}, err)
				return
			}
			// A byte of padding follows a chunk of odd length, but some programs leave it out.
			if afterOdd && !slices.Contains([]string{"fmt ", "data", "smpl", "LIST"}, string(b[:4])) {
				at, b = at+1, b[1:]
			}
			c := chunk{string(b[:4]), at + header, int64(le.Uint32(b[4:])), b[header:]}
			if !yield(c, nil) {
				return
			}
			at, afterOdd = c.at+c.length, c.length%2 != 0
		}
	}
}

// readWAV reads a RIFF, RF64 or BW64 file that begins at start.
func readWAV(file io.ReaderAt, start, size int64) (Sound, error) {
	riff, err := bytesAt(file, start, 8)
	if err != nil {
		return Sound{}, err
	}
	riffEnd := start + 8 + int64(le.Uint32(riff[4:]))
	var s Sound
	var largeLength int64 // RF64 keeps the length of the samples in a chunk of its own
	for c, err := range chunksOf(file, span{start + wavHeader, size}) {
		if err != nil {
			return s, err
		}
		switch at, length := c.at, c.length; c.name {
		case "ds64":
			largeLength = int64(le.Uint64(c.body[8:]))
		case "fmt ":
			if s, err = readWAVFormat(c.body); err != nil {
				return s, err
			}
		case "data":
			if s.Format == "" {
				return s, errors.New("the WAV has its samples before their format: export it again")
			}
			if largeLength > 0 {
				length = largeLength
			} else if length >= unknownLength && length > size-at || length == 0 && riffEnd <= at {
				length = size - at
			}
			s.Offset, s.Size, s.statedEnd = at, min(length, size-at), riffEnd
			frameBytes := int64(s.SampleBytes * len(s.Speakers))
			s.Frames = length / frameBytes
			if s.checkComplete() == nil { // some programs state a little too much
				s.Frames = s.Size / frameBytes
			}
			return s, nil
		}
	}
	return s, errors.New("the WAV has no samples, or is cut short: export it again")
}

// fillsLow24 tells where samples of 24 bits lie in their four bytes. The standard has them at the
// top, over a byte of zeros. ALSA's recorder puts them at the bottom, under zeros or their sign.
func fillsLow24(samples io.Reader) (bool, error) {
	for block := make([]byte, 64<<10); ; {
		n, err := io.ReadFull(samples, block)
		usesLowest := false
		for b := block[:n]; len(b) >= 4; b = b[4:] {
			if b[3] != 0 && int8(b[3]) != int8(b[2])>>7 {
				return false, nil
			}
			usesLowest = usesLowest || b[0] != 0
		}
		if usesLowest || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
}

func readWAVFormat(chunk []byte) (Sound, error) {
	tag, channels, bits := le.Uint16(chunk), int(le.Uint16(chunk[2:])), int(le.Uint16(chunk[14:]))
	var mask uint32
	if tag == tagExtensible {
		mask, tag = le.Uint32(chunk[20:]), le.Uint16(chunk[24:])
	}
	rate, bytesASecond, frameBytes := int(le.Uint32(chunk[4:])), int(le.Uint32(chunk[8:])), int(le.Uint16(chunk[12:]))
	padded24 := tag == tagPCM && bits == 24 && frameBytes == 4*channels && bytesASecond == rate*frameBytes
	if padded24 {
		bits = 32
	}
	switch {
	case tag != tagPCM && tag != tagFloat:
		return Sound{}, unsupported("a WAV compressed with "+compressionName(tag), soundAdvice)
	case tag == tagPCM && (bits < 1 || bits > 32), tag == tagFloat && bits != 32 && bits != 64:
		return Sound{}, unsupported(fmt.Sprintf("a WAV of %d bits a sample", bits), "export it with 16 or 24")
	case channels < 1 || channels > maxChannels:
		return Sound{}, unsupported(fmt.Sprintf("a WAV of %d channels", channels), "export it in stereo")
	}
	return Sound{
		Format: WAV, SampleRate: rate, Speakers: wavSpeakers(channels, mask),
		SampleBytes: (bits + 7) / 8, Float: tag == tagFloat, padded24: padded24,
	}, nil
}

func compressionName(tag uint16) string {
	switch tag {
	case 0x02, 0x11:
		return "ADPCM"
	case 0x06:
		return "A-law"
	case 0x07:
		return "mu-law"
	case 0x55:
		return "MP3"
	}
	return fmt.Sprintf("format %#04x", tag)
}

// wavSpeakers gives the channels the places that the bits of a mask name, lowest first.
// With no mask, they have the usual layout for their number.
func wavSpeakers(channels int, mask uint32) []Speaker {
	const placeOfBit = "LRC_lrLRClrClCrlCr"
	usual := [...]string{1: "C", 2: "LR", 3: "LRC", 4: "LRlr", 5: "LRClr", 6: "LRC_lr", 7: "LRC_Clr", 8: "LRC_lrlr"}
	if channels <= 2 || mask == 0 && channels < len(usual) {
		return []Speaker(usual[channels])
	}
	var speakers []Speaker
	for bit, place := range []Speaker(placeOfBit) {
		if mask>>bit&1 != 0 {
			speakers = append(speakers, place)
		}
	}
	for len(speakers) < channels {
		speakers = append(speakers, Centre)
	}
	return speakers[:channels]
}
