// Package textfile reads text files as editors save them.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the file as UTF-8 with no byte order mark. It takes UTF-8, and
// UTF-16 that has a mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil && (!utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0) {
		at := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
		return nil, fmt.Errorf("line %d: the text is not UTF-8: save the file as UTF-8", Line(text, at))
	}
	return text, err
}

// Line returns the number, from 1, of the line that holds an offset.
func Line(text []byte, offset int) int {
	before := text[:min(max(offset, 0), len(text))]
	if !bytes.Contains(text, []byte("\n")) {
		return 1 + bytes.Count(before, []byte("\r"))
	}
	return 1 + bytes.Count(before, []byte("\n"))
}
