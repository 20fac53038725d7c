package device

import (
	"bytes"
	"encoding/binary"
)

// maxLanguages bounds what a damaged list can cost.
const maxLanguages = 16

// appleLanguages returns the list AppleLanguages of a binary property list, or nil.
// It reads just that much of the format, since a whole library would go into
// every game's binary.
func appleLanguages(data []byte) (languages []string) {
	const trailerSize, ascii, array, dictionary = 32, 0x5, 0xa, 0xd
	if len(data) < 8+trailerSize || !bytes.HasPrefix(data, []byte("bplist00")) {
		return nil
	}
	trailer := data[len(data)-trailerSize:]
	p := plist{data, uint64(trailer[6]), uint64(trailer[7]), binary.BigEndian.Uint64(trailer[24:])}
	text := func(object uint64) string {
		start, count := p.object(object, ascii)
		return string(p.slice(start, count))
	}
	keys, count := p.object(binary.BigEndian.Uint64(trailer[16:]), dictionary)
	for i := range count {
		if text(p.reference(keys, i)) == "AppleLanguages" {
			list, n := p.object(p.reference(keys, count+i), array)
			for j := range min(n, maxLanguages) {
				languages = append(languages, text(p.reference(list, j)))
			}
			break
		}
	}
	return languages
}

type plist struct {
	data                             []byte
	offsetSize, referenceSize, table uint64
}

func (p plist) slice(start, size uint64) []byte {
	if total := uint64(len(p.data)); start > total || size > total-start {
		return nil
	}
	return p.data[start : start+size]
}

func (p plist) number(start, size uint64) (n uint64) {
	for _, b := range p.slice(start, size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (p plist) reference(start, i uint64) uint64 {
	return p.number(start+i*p.referenceSize, p.referenceSize)
}

// object returns where an object's items start and how many there are, or no
// items if it is of another kind.
func (p plist) object(number, kind uint64) (start, count uint64) {
	start = p.number(p.table+number*p.offsetSize, p.offsetSize)
	marker := p.number(start, 1)
	if start, count = start+1, marker&0xf; count == 0xf { // the count follows as an integer
		size := uint64(1) << (p.number(start, 1) & 0x3)
		start, count = start+1+size, p.number(start+1, size)
	}
	if marker>>4 != kind || count > uint64(len(p.data)) {
		return 0, 0
	}
	return start, count
}
