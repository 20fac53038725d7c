// Package media reads and decodes image, sound and font files. Package ebitenasset and the build
// both do so here, so a build warns of a file in the words that its handle would fail with. It
// links no engine.
package media

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// bytesAt returns n bytes from an offset, with zeros for those past the end of the file.
func bytesAt(file io.ReaderAt, offset int64, n int) ([]byte, error) {
	data := make([]byte, n)
	if _, err := file.ReadAt(data, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data, nil
}

// A signature is the text by which a format that ebitenasset lacks is known.
type signature struct {
	offset int
	text   string
	format string
}

// signatureBytes is enough of a file's start for every signature.
const signatureBytes = 40

// identify returns the format whose signature is in a file's start, or "".
func identify(start []byte, signatures []signature) string {
	for _, s := range signatures {
		if strings.HasPrefix(string(start[s.offset:]), s.text) {
			return s.format
		}
	}
	return ""
}

func unsupported(what, advice string) error {
	return fmt.Errorf("ebitenasset cannot decode %s: %s", what, advice)
}
