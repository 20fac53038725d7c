// Package secret recognises private keys and credentials. Every command that copies a
// user's files to where others can read them asks here first.
//
// A false alarm stops a build, so each rule wants the secret itself, and not a word about
// one. Archives are not opened.
package secret

import (
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	// sniffSize is enough to tell text from other data, and to see a format's signature.
	sniffSize = 256

	// Text is searched one window at a time. The windows overlap by more than a rule reads.
	window, overlap = 256 << 10, 4 << 10
)

// Find says what secret a file holds, such as "a private key", or returns "". The name counts
// only where the content cannot tell. It reads all of a text, and the start of other files.
func Find(name string, file io.ReaderAt, size int64) (string, error) {
	name = strings.ToLower(path.Base(name))
	start, err := readAt(file, 0, min(size, sniffSize))
	if err != nil {
		return "", err
	}
	if mayBeKeyFile(start) {
		if start, err = readAt(file, 0, min(size, window)); err != nil {
			return "", err
		}
	}
	if kind := inKeyFile(name, start); kind != "" || !isText(start) {
		return kind, nil
	}
	for offset := int64(0); offset < size; offset += window {
		text, err := readAt(file, offset, min(size-offset, window+overlap))
		if err != nil {
			return "", err
		}
		if kind := inText(name, withoutZeros(text)); kind != "" {
			return kind, nil
		}
	}
	return "", nil
}

// In is [Find] for a file in memory.
func In(name string, data []byte) string {
	kind, _ := Find(name, bytes.NewReader(data), int64(len(data))) // memory never fails
	return kind
}

func readAt(file io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// isText allows zeros, for the sake of UTF-16, but not only zeros, as in a blank disk image.
func isText(start []byte) bool {
	hasMark := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	isControl := func(b byte) bool { return b > 0 && b < '\t' || b > '\r' && b < '\x1b' }
	return hasMark || !slices.ContainsFunc(start, isControl) && bytes.Count(start, []byte{0}) < len(start)
}

// withoutZeros makes the ASCII in UTF-16 readable. It reuses the memory of text.
func withoutZeros(text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 {
		return text
	}
	return slices.DeleteFunc(text, func(b byte) bool { return b == 0 })
}
