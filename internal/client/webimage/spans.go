package webimage

import (
	"encoding/binary"
	"io"
	"slices"
)

// A Span is a run of bytes in a file.
type Span struct{ From, To int64 }

// AsGoSeesIt returns the parts of a PNG or JPEG file, less those that Go ignores and a browser cannot be
// told to: Exif data, which turns the image, and an APNG's animation, which may leave out its default image.
func AsGoSeesIt(file io.ReaderAt, size int64, format string) []Span {
	var keep []Span
	var from, at int64
	var next func(head []byte) (length int64, skip bool)
	switch format {
	case "png":
		at, next = 8, pngChunk
	case "jpeg":
		at, next = 2, jpegSegment
	}
	for head := make([]byte, 8); next != nil; {
		if n, _ := file.ReadAt(head, at); n < len(head) {
			break
		}
		length, skip := next(head)
		if length == 0 || at+length > size {
			break
		}
		if skip {
			keep, from = append(keep, Span{from, at}), at+length
		}
		at += length
	}
	return append(keep, Span{from, size})
}

// pngChunk and jpegSegment give a length of zero where the pixels begin.
func pngChunk(head []byte) (length int64, skip bool) {
	if string(head[4:]) == "IDAT" {
		return 0, false
	}
	return 12 + int64(binary.BigEndian.Uint32(head)), slices.Contains([]string{"eXIf", "acTL", "fcTL"}, string(head[4:]))
}

func jpegSegment(head []byte) (length int64, skip bool) {
	const marker, app1, startOfScan = 0xff, 0xe1, 0xda
	switch {
	case head[0] != marker || head[1] == startOfScan:
		return 0, false
	case head[1] == marker: // padding
		return 1, false
	}
	return 2 + int64(binary.BigEndian.Uint16(head[2:])), head[1] == app1 && string(head[4:]) == "Exif"
}
