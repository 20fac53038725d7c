package media

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/go-text/typesetting/font"
)

// A kind is what a file is meant as.
type kind int

const (
	otherKind kind = iota
	imageKind
	soundKind
	fontKind
)

func kindOf(name string) kind {
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".heic", ".jxl", ".bmp", ".tga", ".qoi":
		return imageKind
	case ".wav", ".ogg", ".oga", ".mp3", ".opus", ".flac", ".m4a", ".aac", ".aif", ".aiff", ".wma", ".mp2":
		return soundKind
	case ".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2", ".eot", ".pfb":
		return fontKind
	}
	return otherKind
}

// IsMedia reports whether a name's extension is that of an image, a sound or a font.
func IsMedia(name string) bool { return kindOf(name) != otherKind }

// CheckHeader is the part of [Check] that reads only the start of the file.
func CheckHeader(name string, file io.ReaderAt, size int64) error {
	switch kindOf(name) {
	case imageKind:
		header, err := ReadImage(file, size)
		if err == nil && header.Animated {
			return ErrAnimatedWebP
		}
		// The command has more formats registered with package image than a game has.
		if err == nil && !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, header.Format) {
			return unsupported(strings.ToUpper(header.Format), imageAdvice)
		}
		return err
	case soundKind:
		header, err := ReadSound(file, size)
		if err != nil {
			return err
		}
		return errors.Join(header.checkComplete(), checkSurround(header))
	case fontKind:
		return checkFontHeader(file)
	}
	return nil
}

// Check decodes a file as ebitenasset would, and says what goes wrong and what to do about it.
// A file that is not [IsMedia] passes unread.
func Check(name string, file io.ReaderAt, size int64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = failed(fmt.Errorf("the decoder panicked: %v", cause))
		}
	}()
	if err := CheckHeader(name, file, size); err != nil {
		return err
	}
	switch kindOf(name) {
	case imageKind:
		return tryImage(file, size)
	case soundKind:
		return trySound(file, size)
	case fontKind:
		return tryFont(file, size)
	}
	return nil
}

// failed adds advice to a decoder's own error.
func failed(err error) error {
	const advice = "export it again"
	if err == nil || strings.Contains(err.Error(), advice) {
		return err
	}
	return fmt.Errorf("ebitenasset fails on it (%w): %s, or with another program", err, advice)
}

func tryImage(file io.ReaderAt, size int64) error {
	h, err := ReadImage(file, size)
	if err == nil {
		_, err = DecodeImage(file, size, h.Size)
	}
	return failed(err)
}

func tryFont(file io.ReaderAt, size int64) error {
	data, err := FirstFont(file, size)
	if err == nil {
		_, err = font.ParseTTC(bytes.NewReader(data)) // as Ebitengine's package text does
	}
	return failed(err)
}

func trySound(file io.ReaderAt, size int64) error {
	h, err := ReadSound(file, size)
	if err == nil {
		h, err = Survey(file, h, false)
	}
	if err != nil {
		return err
	}
	pcm, frames, err := OpenPCM(file, h)
	if err == nil {
		err = checkLength(frames, h.Frames)
	}
	if err == nil && h.Format != WAV { // any bytes are samples
		_, err = io.Copy(io.Discard, io.NewSectionReader(pcm, 0, frames*FrameBytes))
	}
	if err != nil {
		return failed(err)
	}
	if _, err := ReadLoop(file, h, frames); err != nil {
		return err
	}
	const smallestStreamed = 1 << 20
	if h.chained != nil && size >= smallestStreamed {
		if single, _ := endsAsItStarts(file, h); single {
			return errors.New("the links of this chained Ogg file share a serial number, so loader.Stream would play only a part: " + oggAdvice)
		}
	}
	return nil
}
