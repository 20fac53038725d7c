package media

import (
	"errors"
	"fmt"
	"io"
)

// A header with a rate beyond these bounds is taken as damaged. Resampling from it
// would take absurd amounts of time or memory.
const minSampleRate, maxSampleRate = 1000, 384000

// lengthSlack is how many frames fewer than it states a sound may have. An MP3's length
// is worked out from its blocks of 1,152 frames, of which the last may be incomplete.
const lengthSlack = 4 * 1152

const soundAdvice = "export it as Ogg Vorbis, MP3 or PCM WAV"

var otherSounds = []signature{
	{0, "fLaC", "FLAC"},
	{4, "ftyp", "MP4 (AAC)"},
	{0, "\xff\xf1", "AAC"},
	{0, "\xff\xf9", "AAC"},
	{8, "AIF", "AIFF"},
	{0, "RIFX", "a big-endian WAV"},
	{0, "\x30\x26\xb2\x75", "Windows Media Audio"},
	{0, "\x1a\x45\xdf\xa3", "WebM"},
	{0, "MThd", "MIDI"},
}

// A SoundFormat is a kind of file that ebitenasset plays.
type SoundFormat string

// The formats, by their names in messages.
const (
	WAV    SoundFormat = "WAV"
	MP3    SoundFormat = "MP3"
	Vorbis SoundFormat = "Ogg Vorbis"
)

// A Sound is what the header of a sound file says of it. A frame is one sample of each channel.
type Sound struct {
	Format     SoundFormat
	SampleRate int

	// Speakers says where each channel of the decoded sound belongs.
	Speakers []Speaker

	// Offset and Size give the part of the file that holds the encoded sound.
	Offset, Size int64

	// Frames is the stated length, or -1 if only decoding can tell.
	Frames int64

	// Delay is how many frames an MP3's decoder gives before the sound begins.
	Delay int64

	// SampleBytes and Float describe a WAV's samples, which are little-endian. Integers
	// are signed, except those of one byte.
	SampleBytes int
	Float       bool

	start, end int64 // of the file, without leading ID3 tags
	padded24   bool  // a WAV states 24 bits for samples of four bytes
	statedEnd  int64 // where a WAV says that its chunks end, or an MP3 its blocks; else 0

	// [Survey] sets the rest.
	low24      bool    // a WAV's samples are in the low three of their four bytes
	runs       []span  // an MP3's blocks, without the tags between and after them
	sequential bool    // an MP3 is decoded as it arrives, and has no runs
	chained    []Sound // the links of an Ogg file that follow the first
}

// A span is a part of a file.
type span struct{ start, end int64 }

// A Speaker is the place of a channel, as far as it matters for a mix to stereo.
type Speaker byte

// The places. Each is a letter, so that a layout can be written as a string.
const (
	Left          Speaker = 'L'
	Right         Speaker = 'R'
	Centre        Speaker = 'C'
	SurroundLeft  Speaker = 'l'
	SurroundRight Speaker = 'r'
	Subwoofer     Speaker = '_'
)

// ReadSound reads the header of a WAV, MP3 or Ogg Vorbis file.
func ReadSound(file io.ReaderAt, size int64) (s Sound, err error) {
	offset, err := skipID3(file, 0)
	if err != nil {
		return s, err
	}
	start, err := bytesAt(file, offset, signatureBytes)
	if err != nil {
		return s, err
	}
	other := identify(start, otherSounds)
	switch {
	case other != "":
		return s, unsupported(other, soundAdvice)
	case string(start[8:12]) == "WAVE":
		s, err = readWAV(file, offset, size)
	case string(start[:4]) == "OggS":
		s, err = readOgg(file, offset, size)
	case offset > 0 || isMPEGHeader(start):
		s, err = readMP3(file, offset, size)
	default:
		s, err = readPaddedMP3(file, size)
	}
	s.start, s.end = offset, size
	switch {
	case err != nil:
		return s, err
	case s.SampleRate < minSampleRate || s.SampleRate > maxSampleRate:
		return s, fmt.Errorf("a sample rate of %d Hz is not between %d and %d", s.SampleRate, minSampleRate, maxSampleRate)
	case s.Frames == 0:
		return s, errors.New("the sound has no samples")
	}
	return s, nil
}

// Survey completes a header with what only the rest of the file shows. Of a file that is still
// arriving, it reads as little as it can.
func Survey(file io.ReaderAt, h Sound, arriving bool) (_ Sound, err error) {
	switch {
	case h.Format == Vorbis:
		return surveyOgg(file, h, arriving)
	case h.Format == MP3:
		return surveyMP3(file, h, arriving)
	case h.padded24:
		h.low24, err = fillsLow24(io.NewSectionReader(file, h.Offset, h.Size))
	}
	return h, err
}

// checkComplete reports a WAV that holds less than its header states.
func (s Sound) checkComplete() error {
	if s.Format != WAV {
		return nil
	}
	return checkLength(s.Size/int64(s.SampleBytes*len(s.Speakers)), s.Frames)
}

// checkLength reports a sound that has ended well before its stated number of frames.
func checkLength(frames, stated int64) error {
	if frames >= stated || frames > 0 && frames >= stated-lengthSlack {
		return nil
	}
	return fmt.Errorf("the sound is cut short: %d%% of it is there; export it again", int(100*float64(frames)/float64(stated)))
}
