package media

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// id3Header is the size of the header of an ID3v2 tag, and of each of its frames.
const id3Header = 10

// syncSafe reads a number that has seven bits in each of four bytes.
func syncSafe(b []byte) int64 {
	return int64(b[0])<<21 + int64(b[1])<<14 + int64(b[2])<<7 + int64(b[3])
}

// skipID3 returns where the ID3v2 tags at an offset end. Taggers may leave several.
func skipID3(file io.ReaderAt, offset int64) (int64, error) {
	for {
		tag, err := bytesAt(file, offset, id3Header)
		if err != nil || string(tag[:3]) != "ID3" {
			return offset, err
		}
		offset += id3Header + syncSafe(tag[6:])
	}
}

// id3Comments returns the short texts that users have named in an ID3v2.3 or 2.4 tag, each as
// NAME=value. It keeps only their ASCII, which reads the same in every encoding.
func id3Comments(file io.ReaderAt, offset int64) (comments []string, err error) {
	const longest, hasExtendedHeader = 128, 0x40
	tag, err := bytesAt(file, offset, id3Header+4)
	if err != nil || string(tag[:3]) != "ID3" || tag[3] < 3 {
		return nil, err
	}
	sizeOf, uncounted := syncSafe, int64(0)
	if tag[3] == 3 {
		sizeOf, uncounted = func(b []byte) int64 { return int64(binary.BigEndian.Uint32(b)) }, 4
	}
	at := offset + id3Header
	end := at + syncSafe(tag[6:])
	if tag[5]&hasExtendedHeader != 0 {
		at += uncounted + sizeOf(tag[id3Header:])
	}
	for at+id3Header < end {
		frame, err := bytesAt(file, at, id3Header+longest)
		if err != nil || frame[0] == 0 {
			return comments, err
		}
		size := sizeOf(frame[4:])
		if string(frame[:4]) == "TXXX" && size > 0 && size <= longest {
			comments = append(comments, userText(frame[id3Header:][:size]))
		}
		at += id3Header + size
	}
	return comments, nil
}

// userText reads the body of a TXXX frame: an encoding, a name that ends in zero, and a value.
func userText(body []byte) string {
	const utf16WithMark, utf16BigEndian = 1, 2
	width := 1
	if body[0] == utf16WithMark || body[0] == utf16BigEndian {
		width = 2
	}
	var text []byte
	for unit := range slices.Chunk(body[1:], width) {
		if c := slices.Max(unit); c == 0 {
			text = append(text, '=')
		} else if c < utf8.RuneSelf {
			text = append(text, c)
		}
	}
	return strings.TrimRight(string(text), "=")
}
