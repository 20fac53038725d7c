package media_test

import (
	"bytes"
	"image"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/satchel/satchel/internal/format/media"
)

func warning(name string, file []byte) string {
	if err := media.Check(name, bytes.NewReader(file), int64(len(file))); err != nil {
		return err.Error()
	}
	return ""
}

func TestAnImageFormatThatOnlyTheCommandLinksGetsAWarning(t *testing.T) {
	var file bytes.Buffer
	if err := bmp.Encode(&file, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	if got := warning("a.bmp", file.Bytes()); !strings.Contains(got, "cannot decode BMP: save it as PNG") {
		t.Errorf("got the warning %q", got)
	}
}

func TestOnlyTheMP3sThatTheDecoderMisreadsGetAWarning(t *testing.T) {
	block := func(bitRateAndPadding byte, size int) []byte {
		return append([]byte{0xff, 0xf3, bitRateAndPadding, 0xc0}, make([]byte, size-4)...)
	}
	for name, c := range map[string]struct {
		file   []byte
		warned bool
	}{
		"32 kbit/s":              {slices.Concat(block(0x70, 182), block(0x40, 104), block(0x42, 105)), true},
		"32 kbit/s, not padded":  {slices.Concat(block(0x40, 104), block(0x40, 104)), false},
		"64 kbit/s":              {slices.Concat(block(0x80, 208), block(0x82, 209), block(0x82, 209)), false},
		"32 kbit/s at 24,000 Hz": {slices.Concat(block(0x44, 96), block(0x44, 96)), false},
	} {
		if got := warning("a.mp3", c.file); (got != "") != c.warned {
			t.Errorf("%s: got the warning %q", name, got)
		}
	}
}

func TestSurroundVorbisThatTheDecoderRefusesGetsAWarning(t *testing.T) {
	start := "OggS" + strings.Repeat("\x00", 22) + "\x01\x1e\x01vorbis\x00\x00\x00\x00"
	const at44100, at22050 = "\x44\xac\x00\x00", "\x22\x56\x00\x00"
	for channelsAndRate, warned := range map[string]bool{"\x06" + at44100: true, "\x06" + at22050: false, "\x08" + at44100: false} {
		if got := warning("a.ogg", []byte(start+channelsAndRate)); strings.Contains(got, "export it in stereo") != warned {
			t.Errorf("%q: got the warning %q", channelsAndRate, got)
		}
	}
}
