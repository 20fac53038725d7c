//go:build !js

package ebitenasset_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"image/jpeg"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader/ebitenasset"
)

var le, be = binary.LittleEndian, binary.BigEndian

// A wavFile describes a WAV. By default it is PCM of 16 bits, in mono.
type wavFile struct {
	Rate, Frames, Channels, Bits int
	Tag                          uint16
	Extensible                   bool
	Mask                         uint32
	Before, After                []byte // other chunks
	Sample                       func(frame, channel int) float64
}

func chunk(name string, body []byte) []byte {
	return slices.Concat(le.AppendUint32([]byte(name), uint32(len(body))), body, make([]byte, len(body)%2))
}

func (w wavFile) encode() []byte {
	channels, bits, tag := cmp.Or(w.Channels, 1), cmp.Or(w.Bits, 16), cmp.Or(w.Tag, 1)
	size := (bits + 7) / 8
	var data []byte
	for i := range w.Frames * channels {
		switch v := w.Sample(i/channels, i%channels); {
		case tag == 3 && bits == 32:
			data = le.AppendUint32(data, math.Float32bits(float32(v)))
		case tag == 3:
			data = le.AppendUint64(data, math.Float64bits(v))
		case bits == 8:
			data = append(data, byte(128+math.Round(128*v)))
		default:
			data = append(data, le.AppendUint32(nil, uint32(int32(v*(1<<31))))[4-size:]...)
		}
	}
	format := le.AppendUint32(le.AppendUint16(le.AppendUint16(nil, tag), uint16(channels)), uint32(w.Rate))
	format = le.AppendUint16(le.AppendUint16(le.AppendUint32(format, uint32(w.Rate*channels*size)), uint16(channels*size)), uint16(bits))
	if w.Extensible {
		le.PutUint16(format, 0xfffe)
		format = le.AppendUint16(le.AppendUint32(le.AppendUint16(append(format, 22, 0), uint16(bits)), w.Mask), tag)
		format = append(format, "\x00\x00\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71"...)
	}
	return chunk("RIFF", slices.Concat([]byte("WAVE"), w.Before, chunk("fmt ", format), chunk("data", data), w.After))
}

// patched returns a copy of a file with text at an offset.
func patched(file []byte, offset int, text string) []byte {
	file = bytes.Clone(file)
	copy(file[offset:], text)
	return file
}

func check(name string, file []byte) error {
	return media.Check(name, bytes.NewReader(file), int64(len(file)))
}

// bothWays returns a file's frames as a Sound and as Music, which must be the same.
func bothWays(t *testing.T, name string, file []byte, rate int) []byte {
	t.Helper()
	clip, err := decode(t, file, ebitenasset.Sound)
	if warning := check(name, file); err != nil || warning != nil {
		t.Fatalf("decoding: %v; the build's warning: %v", err, warning)
	}
	pcm := must(io.ReadAll(clip.Stream(rate)))
	if !bytes.Equal(pcm, must(io.ReadAll(must(decode(t, file, ebitenasset.Music)).Stream(rate)))) {
		t.Error("the clip and the track differ")
	}
	return pcm
}

func TestWAVsLoadAsToolsWriteThem(t *testing.T) {
	const rate, frames = 8000, 101
	ramp := func(frame, channel int) float64 { return float64(frame-50) / 64 * float64(1-2*channel) }
	stereo := func(w wavFile) []byte {
		w.Rate, w.Frames, w.Channels, w.Sample = rate, frames, 2, ramp
		return w.encode()
	}
	lengths := func(riff, data string) []byte { return patched(patched(stereo(wavFile{}), 4, riff), 40, data) }
	const unknown, zero = "\xff\xff\xff\xff", "\x00\x00\x00\x00"
	tags := chunk("LIST", []byte("INFO1"))
	rf64 := stereo(wavFile{Before: chunk("ds64", append(le.AppendUint64(make([]byte, 8), 4*frames), make([]byte, 12)...)), After: tags})
	for name, file := range (files{
		"8 bits":              stereo(wavFile{Bits: 8}),
		"16 bits":             stereo(wavFile{}),
		"20 bits":             stereo(wavFile{Bits: 20}),
		"24 bits":             stereo(wavFile{Bits: 24}),
		"32 bits":             stereo(wavFile{Bits: 32}),
		"float":               stereo(wavFile{Tag: 3, Bits: 32}),
		"double":              stereo(wavFile{Tag: 3, Bits: 64}),
		"extensible":          stereo(wavFile{Extensible: true, Bits: 24, Mask: 3}),
		"extensible float":    stereo(wavFile{Extensible: true, Tag: 3, Bits: 32}),
		"chunks of odd sizes": stereo(wavFile{Before: chunk("bext", make([]byte, 603)), After: tags}),
		"piped by ffmpeg":     lengths(unknown, unknown),
		"piped by sox":        lengths("\x24\xf0\xff\x7f", "\x00\xf0\xff\x7f"),
		"never finished":      lengths(zero, zero),
		"header of no sound":  lengths("\x24\x00\x00\x00", zero),
		"a length too great":  lengths(unknown, "\xc0\x01\x00\x00"),
		"RF64":                patched(patched(rf64, 0, "RF64"+unknown), 76, unknown),
	}) {
		t.Run(name, func(t *testing.T) {
			pcm := bothWays(t, "a.wav", file, rate)
			if len(pcm) != 8*frames {
				t.Fatalf("%d frames, want %d", len(pcm)/8, frames)
			}
			for i := range 2 * frames {
				if got, want := sampleAt(pcm, i), ramp(i/2, i%2); got != want {
					t.Fatalf("sample %d is %v, want %v", i, got, want)
				}
			}
		})
	}
}

func TestFloatSamplesStayInRange(t *testing.T) {
	values := []float64{7, math.Inf(-1), math.NaN()}
	file := wavFile{Rate: 8000, Frames: 3, Tag: 3, Bits: 32, Sample: func(frame, _ int) float64 { return values[frame] }}.encode()
	pcm := bothWays(t, "a.wav", file, 8000)
	if got := []float64{sampleAt(pcm, 0), sampleAt(pcm, 2), sampleAt(pcm, 4)}; !slices.Equal(got, []float64{1, -1, 0}) {
		t.Errorf("got %v", got)
	}
}

// In each file the channels sound in turn, for a tenth of a second each, in a WAV's order.
// The Ogg file was made from the first by oggenc.
func TestSurroundSoundIsMixedToStereo(t *testing.T) {
	const rate, turn = 8000, 800
	inTurn := func(channels int, mask uint32) []byte {
		return wavFile{Rate: rate, Frames: channels * turn, Channels: channels, Extensible: mask != 0, Mask: mask, Sample: func(frame, channel int) float64 {
			if frame/turn != channel {
				return 0
			}
			return 0.9 * math.Sin(2*math.Pi*200*float64(frame)/rate)
		}}.encode()
	}
	for name, c := range map[string]struct {
		file []byte
		want string // where each channel is heard
	}{
		"5.1.wav":  {inTurn(6, 0x3f), "left right both none left right"},
		"5.1.ogg":  {fixture("surround.ogg"), "left right both none left right"},
		"quad.wav": {inTurn(4, 0), "left right left right"},
		"2.1.wav":  {inTurn(3, 0xb), "left right none"},
	} {
		pcm := bothWays(t, name, c.file, rate)
		var heard []string
		for peak := turn/2 + 10; peak < len(pcm)/8; peak += turn {
			side := 0
			for channel := range 2 {
				if sampleAt(pcm, 2*peak+channel) > 0.2 {
					side |= 1 << channel
				}
			}
			heard = append(heard, []string{"none", "left", "right", "both"}[side])
		}
		if got := strings.Join(heard, " "); got != c.want {
			t.Errorf("%s is heard %s, want %s", name, got, c.want)
		}
	}
}

func TestTagsBeforeAnMP3ChangeNothing(t *testing.T) {
	plain, tag := fixture("loop-lame.mp3"), []byte("ID3\x03\x00\x00\x00\x00\x00\x04\xff\xfb\x90\x00")
	tagged := slices.Concat(tag, tag, make([]byte, 300), plain, []byte("TAG"), make([]byte, 125))
	if !bytes.Equal(bothWays(t, "a.mp3", tagged, 44100), bothWays(t, "a.mp3", plain, 44100)) {
		t.Error("the sound differs")
	}
}

func TestACollectionGivesItsFirstFont(t *testing.T) {
	file := []byte("ttcf\x00\x01\x00\x00\x00\x00\x00\x02........")
	for i, font := range [][]byte{gobold.TTF, goregular.TTF} {
		start := len(file)
		be.PutUint32(file[12+4*i:], uint32(start))
		file = append(file, font...)
		for table := range int(be.Uint16(font[4:])) { // a table's offset counts from the collection's start
			offset := file[start+12+16*table+8:]
			be.PutUint32(offset, be.Uint32(offset)+uint32(start))
		}
	}
	font, err := decode(t, file, ebitenasset.Font)
	if warning := check("go.ttc", file); err != nil || warning != nil {
		t.Fatal(err, warning)
	}
	if got, want := font.Metadata(), must(decode(t, gobold.TTF, ebitenasset.Font)).Metadata(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheBuildWarnsInTheDecodersWords(t *testing.T) {
	var photo bytes.Buffer
	if err := jpeg.Encode(&photo, noise(8, 8), nil); err != nil {
		t.Fatal(err)
	}
	frameMarker := bytes.Index(photo.Bytes(), []byte("\xff\xc0"))
	ogg, mp3 := fixture("tone.ogg"), fixture("tone.mp3")
	for _, c := range []struct {
		name string
		file []byte
		want string
	}{
		{"opus.ogg", patched(ogg, 28, "OpusHead"), "Opus in an Ogg file: export it as Ogg Vorbis"},
		{"cover.ogg", patched(ogg, 28, "\x80theora"), "ffmpeg -i IN -vn"},
		{"adpcm.wav", patched(toneWAV(), 20, "\x11"), "ADPCM: export it as"},
		{"silent.wav", patched(toneWAV(), 22, "\x00"), "0 channels"},
		{"cut.wav", toneWAV()[:5044], "cut short: 22%"},
		{"empty.WAV", nil, "not an Ogg Vorbis, MP3 or WAV file"},
		{"8 kHz.mp3", patched(mp3, 1, "\xe3"), "16,000 Hz: export it at 44,100 Hz"},
		{"22 kHz.mp3", slices.Concat(patched(make([]byte, 104), 0, "\xff\xf3\x40\xc0"), patched(make([]byte, 105), 0, "\xff\xf3\x42\xc0")), "at this bit rate"},
		{"layer 2.mp3", patched(mp3, 1, "\xfd"), "layer 1 or 2"},
		{"aac.mp3", []byte("ID3\x03\x00\x00\x00\x00\x00\x00\xff\xf1"), "AAC"},
		{"a.flac", []byte("fLaC"), "FLAC"},
		{"a.m4a", []byte("\x00\x00\x00\x1cftypM4A "), "AAC"},
		{"a.woff2", []byte("wOF2"), "WOFF2: use the font's .ttf or .otf file"},
		{"notes.ttf", []byte("notes"), "not a TrueType"},
		{"animated.webp", chunk("RIFF", append([]byte("WEBP"), chunk("VP8X", []byte("\x02\x00\x00\x00\x07\x00\x00\x07\x00\x00"))...)), "sprite sheet"},
		{"avif.png", []byte("\x00\x00\x00\x1cftypavif"), "AVIF: save it as PNG"},
		{"arithmetic.jpg", patched(photo.Bytes(), frameMarker, "\xff\xc9"), "no arithmetic coding"},
		{"3x1.jpg", patched(photo.Bytes(), frameMarker+11, "\x31"), "4:2:0 or 4:4:4"},
		{"huge.png", claiming(20000, 1), "scale it down"},
	} {
		var err error
		switch path.Ext(c.name) {
		case ".webp", ".png", ".jpg":
			_, err = decode(t, c.file, ebitenasset.Image)
		case ".woff2", ".ttf":
			_, err = decode(t, c.file, ebitenasset.Font)
		default:
			_, err = decode(t, c.file, ebitenasset.Sound)
		}
		warning := check(c.name, c.file)
		if warning == nil || err == nil || !strings.Contains(warning.Error(), c.want) || !strings.Contains(err.Error(), warning.Error()) {
			t.Errorf("%s: the build says %q and the decoder %q, want %q in both", c.name, warning, err, c.want)
		}
	}
	for name, file := range (files{"a.jpg": photo.Bytes(), "a.webp": fixture("lossy-alpha.webp"), "a.ttf": goregular.TTF, "a.bin": []byte("fLaC")}) {
		if warning := check(name, file); warning != nil {
			t.Errorf("%s: %v", name, warning)
		}
	}
}
