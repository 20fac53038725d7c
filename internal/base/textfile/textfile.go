// Package textfile reads text files as editors save them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns the file as UTF-8 with no byte order mark. It takes UTF-8, and
// UTF-16 that has a mark or starts with an ASCII character. The result may share
// memory with data.
func Decode(data []byte) ([]byte, error) {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		if len(data)%2 != 0 {
			return nil, errors.New("the file is UTF-16 and ends in half a character")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("line %d: the text is not UTF-8 or UTF-16: save the file as UTF-8", Line(data, firstInvalid(data)))
	}
	return data, nil
}

// Line returns the number, from 1, of the line that holds an offset.
func Line(text []byte, offset int) int {
	before := text[:min(max(offset, 0), len(text))]
	if !bytes.Contains(text, []byte("\n")) {
		return 1 + bytes.Count(before, []byte("\r"))
	}
	return 1 + bytes.Count(before, []byte("\n"))
}

func firstInvalid(data []byte) int {
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size == 1 {
			return i
		}
		i += size
	}
	return len(data)
}
