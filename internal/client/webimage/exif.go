package webimage

import (
	"encoding/binary"
	"io"
)

// A Span is a run of bytes in a file.
type Span struct{ From, To int64 }

// WithoutExif returns the parts of a PNG or JPEG file that are not Exif data. A
// browser turns an image as that says, and cannot be told not to; Go never does.
func WithoutExif(file io.ReaderAt, size int64, format string) []Span {
	var keep []Span
	var from, at int64
	var next func(head []byte) (length int64, exif bool)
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
		length, exif := next(head)
		if length == 0 || at+length > size {
			break
		}
		if exif {
			keep, from = append(keep, Span{from, at}), at+length
		}
		at += length
	}
	return append(keep, Span{from, size})
}

// pngChunk and jpegSegment give a length of zero where the pixels begin.
func pngChunk(head []byte) (length int64, exif bool) {
	if string(head[4:]) == "IDAT" {
		return 0, false
	}
	return 12 + int64(binary.BigEndian.Uint32(head)), string(head[4:]) == "eXIf"
}

func jpegSegment(head []byte) (length int64, exif bool) {
	const marker, app1, startOfScan = 0xff, 0xe1, 0xda
	switch {
	case head[0] != marker || head[1] == startOfScan:
		return 0, false
	case head[1] == marker: // padding
		return 1, false
	}
	return 2 + int64(binary.BigEndian.Uint16(head[2:])), head[1] == app1 && string(head[4:]) == "Exif"
}
