// Package media reads the headers of image, sound and font files, and decides which of
// them package ebitenasset can decode. The decoders and the build both ask here, so a
// build warns of a file in the words that its handle would fail with. It links no engine.
package media

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// Check says why ebitenasset cannot decode a file, and what to do about it. The name's
// extension tells whether the file is meant as an image, a sound or a font, and any other
// file passes unread. Check reads only headers, so it does not find damage further in.
func Check(name string, file io.ReaderAt, size int64) error {
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".heic", ".jxl", ".bmp", ".tga", ".qoi":
		header, err := ReadImage(file, size)
		if err == nil && header.Animated {
			return ErrAnimatedWebP
		}
		// The command has more formats registered with package image than a game has.
		if err == nil && !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, header.Format) {
			return unsupported(strings.ToUpper(header.Format), imageAdvice)
		}
		return err
	case ".wav", ".ogg", ".oga", ".mp3", ".opus", ".flac", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".mp2":
		header, err := ReadSound(file, size)
		if err != nil {
			return err
		}
		return errors.Join(header.CheckComplete(), checkSurround(header))
	case ".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2", ".eot", ".pfb":
		_, err := ReadFont(file)
		return err
	}
	return nil
}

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
