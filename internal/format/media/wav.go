package media

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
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

	// maxChunks bounds the search for the samples in a damaged file.
	maxChunks = 1000
)

var le = binary.LittleEndian

// readWAV reads a RIFF, RF64 or BW64 file that begins at start.
func readWAV(file io.ReaderAt, start, size int64) (Sound, error) {
	riff, err := bytesAt(file, start, 8)
	if err != nil {
		return Sound{}, err
	}
	riffEnd := start + 8 + int64(le.Uint32(riff[4:]))
	var s Sound
	var largeLength int64 // RF64 keeps the length of the samples in a chunk of its own
	for at, n := start+12, 0; at+8 <= size && n < maxChunks; n++ {
		chunk, err := bytesAt(file, at, 8+40)
		if err != nil {
			return s, err
		}
		at += 8
		length, body := int64(le.Uint32(chunk[4:])), chunk[8:]
		switch string(chunk[:4]) {
		case "ds64":
			largeLength = int64(le.Uint64(body[8:]))
		case "fmt ":
			if s, err = readWAVFormat(body); err != nil {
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
			s.Offset, s.Size = at, min(length, size-at)
			frameBytes := int64(s.SampleBytes * len(s.Speakers))
			s.Frames = length / frameBytes
			if s.CheckComplete() == nil { // some programs state a little too much
				s.Frames = s.Size / frameBytes
			}
			return s, nil
		}
		at += length + length%2
	}
	return s, errors.New("the WAV has no samples, or is cut short: export it again")
}

func readWAVFormat(chunk []byte) (Sound, error) {
	tag, channels, bits := le.Uint16(chunk), int(le.Uint16(chunk[2:])), int(le.Uint16(chunk[14:]))
	var mask uint32
	if tag == tagExtensible {
		mask, tag = le.Uint32(chunk[20:]), le.Uint16(chunk[24:])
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
		Format: WAV, SampleRate: int(le.Uint32(chunk[4:])), Speakers: wavSpeakers(channels, mask),
		SampleBytes: (bits + 7) / 8, Float: tag == tagFloat,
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
