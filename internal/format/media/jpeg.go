package media

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"io"
)

// In a scan of one component, a JPEG counts the interval between its restart markers in blocks.
// Package jpeg counts it in the groups of blocks that a subsampled image has elsewhere, and so fails
// on most progressive files that have such markers. This file rewrites those scans without them,
// which changes no coefficient. The terms are those of ITU-T T.81.

// The second bytes of markers.
const (
	markerSOF0, markerSOF2, markerDHT = 0xc0, 0xc2, 0xc4
	markerRST0, markerRST7, markerEOI = 0xd0, 0xd7, 0xd9
	markerSOS, markerDRI              = 0xda, 0xdd
)

// decodeWithoutRestarts tries again a JPEG that failed with an error.
func decodeWithoutRestarts(file io.ReaderAt, size int64, failure error) (image.Image, error) {
	data, err := bytesAt(file, 0, int(size))
	if err != nil {
		return nil, err
	}
	if w := new(jpegRewriter); w.rewrite(data) {
		return jpeg.Decode(bytes.NewReader(w.out))
	}
	return nil, failure
}

type jpegRewriter struct {
	out     []byte
	changed bool

	size        image.Point
	progressive bool
	sampling    map[byte]image.Point // by component
	finest      image.Point          // the greatest sampling
	tables      map[byte][]byte      // Huffman tables as the file has them, by class and place
	interval    int

	// nonzero has, for each block of a component, a bit for each coefficient that has been set.
	nonzero map[byte][]uint64
}

// rewrite reports whether the file needed rewriting, and was sound enough for it.
func (w *jpegRewriter) rewrite(data []byte) (ok bool) {
	defer func() { _ = recover() }() // a damaged file runs off the end of a slice
	w.sampling, w.tables, w.nonzero = map[byte]image.Point{}, map[byte][]byte{}, map[byte][]uint64{}
	w.out, data = append(w.out, data[:2]...), data[2:len(data):len(data)]
	for {
		if data = data[nextMarker(data):]; data[1] == markerEOI {
			w.out = append(w.out, data[:2]...)
			return w.changed
		}
		end := 2 + int(binary.BigEndian.Uint16(data[2:]))
		marker, body, rest := data[1], data[4:end:end], data[end:]
		if marker == markerSOS {
			n := nextMarker(rest)
			w.scan(body, rest[:n])
			rest = rest[n:]
		} else {
			w.note(marker, body)
			w.segment(marker, body)
		}
		data = rest
	}
}

// nextMarker returns where the first marker starts that is not a restart.
func nextMarker(data []byte) (at int) {
	for data[at] != 0xff || data[at+1] == 0 || data[at+1] == 0xff || data[at+1] >= markerRST0 && data[at+1] <= markerRST7 {
		at++
	}
	return at
}

func (w *jpegRewriter) segment(marker byte, body []byte) {
	w.out = append(binary.BigEndian.AppendUint16(append(w.out, 0xff, marker), uint16(2+len(body))), body...)
}

func (w *jpegRewriter) note(marker byte, body []byte) {
	be := binary.BigEndian
	switch {
	case marker >= markerSOF0 && marker <= markerSOF2 && w.size.X == 0: // only the first has been held to the limits
		w.size, w.progressive = image.Pt(int(be.Uint16(body[3:])), int(be.Uint16(body[1:]))), marker == markerSOF2
		for c := body[6:]; len(c) > 0; c = c[3:] {
			s := image.Pt(int(c[1]>>4), int(c[1]&15))
			w.sampling[c[0]], w.finest = s, image.Pt(max(w.finest.X, s.X), max(w.finest.Y, s.Y))
		}
	case marker == markerDRI:
		w.interval = int(be.Uint16(body))
	case marker == markerDHT:
		for len(body) > 0 {
			end := huffmanHeader
			for _, count := range body[1:huffmanHeader] {
				end += int(count)
			}
			w.tables[body[0]], body = body[:end], body[end:]
		}
	}
}

// scan writes a scan, without its restarts if package jpeg would miscount them.
func (w *jpegRewriter) scan(header, coded []byte) {
	component := header[1]
	sampling := w.sampling[component]
	if header[0] != 1 || sampling == image.Pt(1, 1) {
		w.segment(markerSOS, header)
		w.out = append(w.out, coded...)
		return
	}
	if w.nonzero[component] == nil {
		across := func(pixels, sampling, finest int) int { return (pixels*sampling + 8*finest - 1) / (8 * finest) }
		w.nonzero[component] = make([]uint64, across(w.size.X, sampling.X, w.finest.X)*across(w.size.Y, sampling.Y, w.finest.Y))
	}
	dcPlace := header[2] >> 4
	s := scanCopier{in: coded, dc: w.tables[dcPlace], ac: w.tables[0x10|header[2]&15], last: 63}
	if w.progressive {
		s.first, s.last, s.refining = int(header[3]), int(header[4]), header[5]>>4 != 0
	}
	s.copyBlocks(w.nonzero[component], w.interval)

	w.segment(markerDRI, []byte{0, 0})
	w.segment(markerDHT, plainDCTable(dcPlace))
	w.segment(markerSOS, header)
	w.out = append(w.out, s.out...)
	w.segment(markerDRI, binary.BigEndian.AppendUint16(nil, uint16(w.interval)))
	w.segment(markerDHT, s.dc)
	w.changed = w.changed || w.interval > 0
}
