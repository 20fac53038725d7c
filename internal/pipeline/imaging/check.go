package imaging

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"io"
	"path"
	"strings"

	_ "golang.org/x/image/webp" // registers the format
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	chunkFraming = 12 // length, type and CRC
)

// ErrNotImage is the error for a file that does not even start as an image.
var ErrNotImage = errors.New("it is not a PNG or a JPEG; export it again, or exclude it")

// IsImage reports whether a file's name says that it is a PNG or a JPEG.
func IsImage(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg":
		return true
	}
	return false
}

// SizeOf returns the width and height of an image that a game can decode, and zero for any other file.
func SizeOf(name string, file io.Reader) image.Point {
	if ext := strings.ToLower(path.Ext(name)); !IsImage(name) && ext != ".webp" && ext != ".gif" {
		return image.Point{}
	}
	config, _, _ := image.DecodeConfig(file) // Check says what is wrong
	return image.Pt(config.Width, config.Height)
}

// Check finds an image that is cut short, damaged or no image at all, without the
// cost of decoding it.
func Check(data []byte) error {
	var err error
	switch {
	case bytes.HasPrefix(data, []byte(pngSignature)):
		err = checkChunks(data[len(pngSignature):])
	case bytes.HasPrefix(data, []byte("\xff\xd8")):
		_, err = jpeg.DecodeConfig(bytes.NewReader(data))
		const startOfScan, endOfImage = "\xff\xda", "\xff\xd9"
		if _, unsupported := errors.AsType[jpeg.UnsupportedError](err); unsupported {
			err = nil // the game's decoder may know more than ours
		}
		// Some cameras append data of their own, so the end need not be last.
		if _, scan, _ := bytes.Cut(data, []byte(startOfScan)); err == nil && !bytes.Contains(scan, []byte(endOfImage)) {
			err = errors.New("it is cut short")
		}
	case bytes.HasPrefix(data, []byte("GIF8")), bytes.HasPrefix(data, []byte("RIFF")):
		// Decoders go by content, so an image under another extension still loads.
	default:
		err = image.ErrFormat
	}
	if err != nil {
		return fmt.Errorf("the image is broken: %w", describe(err))
	}
	return nil
}

func checkChunks(data []byte) error {
	for len(data) >= chunkFraming {
		length := uint64(binary.BigEndian.Uint32(data))
		if length > uint64(len(data)-chunkFraming) {
			break
		}
		if crc32.ChecksumIEEE(data[4:8+length]) != binary.BigEndian.Uint32(data[8+length:]) {
			return errors.New("a checksum in it is wrong")
		}
		if string(data[4:8]) == "IEND" {
			return nil
		}
		data = data[chunkFraming+length:]
	}
	return errors.New("it is cut short")
}

// describe adds what to do about a file that could not be read as an image.
func describe(err error) error {
	if err == nil || errors.Is(err, image.ErrFormat) {
		return ErrNotImage
	}
	return fmt.Errorf("%w; export it again, or exclude it", err)
}
