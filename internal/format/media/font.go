package media

import (
	"errors"
	"io"
)

const fontAdvice = "use the font's .ttf or .otf file"

var otherFonts = []signature{
	{0, "wOF2", "WOFF2"},
	{0, "\x80\x01", "a PostScript Type 1 font"},
	{0, "%!", "a PostScript Type 1 font"},
	{34, "LP", "Embedded OpenType"},
}

// A Font is what the start of a font file says of it.
type Font struct {
	// Collection marks a file of several fonts, such as a .ttc.
	Collection bool
}

// ReadFont reads a font's header.
func ReadFont(file io.ReaderAt) (Font, error) {
	start, err := bytesAt(file, 0, signatureBytes)
	if err != nil {
		return Font{}, err
	}
	switch string(start[:4]) {
	case "\x00\x01\x00\x00", "OTTO", "true", "typ1", "wOFF":
		return Font{}, nil
	case "ttcf":
		return Font{Collection: true}, nil
	}
	if other := identify(start, otherFonts); other != "" {
		return Font{}, unsupported(other, fontAdvice)
	}
	return Font{}, errors.New("not a TrueType, OpenType or WOFF font: " + fontAdvice)
}
