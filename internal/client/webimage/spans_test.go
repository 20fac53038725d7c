package webimage

import (
	"strings"
	"testing"
)

func TestOnlyWhatGoIgnoresIsLeftOut(t *testing.T) {
	const (
		signature = "\x89PNG\r\n\x1a\n"
		exifChunk = "\x00\x00\x00\x02eXIfMM1234"
		dataChunk = "\x00\x00\x00\x02IDATxx1234"
		start     = "\xff\xd8"
		exif      = "\xff\xe1\x00\x08Exif\x00\x00"
		xmp       = "\xff\xe1\x00\x08http:/"
		scan      = "\xff\xda\x00\x02pixels"
	)
	for name, c := range map[string]struct{ format, file, want string }{
		"png":                  {"png", signature + exifChunk + dataChunk, signature + dataChunk},
		"jpeg":                 {"jpeg", start + xmp + exif + exif + scan, start + xmp + scan},
		"padding":              {"jpeg", start + "\xff" + exif + scan, start + "\xff" + scan},
		"pixels that say Exif": {"jpeg", start + scan + exif, start + scan + exif},
		"cut short":            {"png", signature + exifChunk[:10], signature + exifChunk[:10]},
		"another format":       {"gif", start + exif, start + exif},
	} {
		got := ""
		for _, span := range AsGoSeesIt(strings.NewReader(c.file), int64(len(c.file)), c.format) {
			got += c.file[span.From:span.To]
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
