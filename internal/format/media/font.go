package media

import (
	"encoding/binary"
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

// checkFontHeader refuses a file that does not start as a font that ebitenasset decodes.
func checkFontHeader(file io.ReaderAt) error {
	start, err := bytesAt(file, 0, signatureBytes)
	if err != nil {
		return err
	}
	switch string(start[:4]) {
	case "\x00\x01\x00\x00", "OTTO", "true", "typ1", "wOFF", "ttcf":
		return nil
	}
	if other := identify(start, otherFonts); other != "" {
		return unsupported(other, fontAdvice)
	}
	return errors.New("not a TrueType, OpenType or WOFF font: " + fontAdvice)
}

// FirstFont returns the bytes of a font file. Those of a collection count only its first font,
// since a system's collection can hold ten large ones.
func FirstFont(file io.ReaderAt, size int64) ([]byte, error) {
	if err := checkFontHeader(file); err != nil {
		return nil, err
	}
	data, err := bytesAt(file, 0, int(size))
	if len(data) >= 12 && string(data[:4]) == "ttcf" {
		binary.BigEndian.PutUint32(data[8:], 1)
	}
	return data, err
}
