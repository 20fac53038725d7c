package media

import "math/bits"

// huffmanHeader is a table's class and place, and its count of codes of each length. Its symbols follow.
const huffmanHeader = 17

// plainDCBits is the length of each code of a plainDCTable.
const plainDCBits = 5

// plainDCTable returns a Huffman table in which each size of a DC difference is its own code. Without
// restarts a scan has other differences, for which the file's table may have no code.
func plainDCTable(place byte) []byte {
	table := make([]byte, huffmanHeader)
	table[0], table[plainDCBits] = place, 16
	for size := range byte(16) {
		table = append(table, size)
	}
	return table
}

// A scanCopier copies the bits of a JPEG's scan of one component, without the padding and the marker
// at each restart. Only decoding tells padding from data. It panics if the scan is damaged.
type scanCopier struct {
	dc, ac      []byte // Huffman tables
	first, last int    // the coefficients that the scan holds
	refining    bool   // it adds a bit to those of earlier scans

	in, out           []byte
	inByte, outByte   byte
	inBits, outBits   int // how many of those bytes' bits are unread, and are written
	readDC, writtenDC int // what the next difference is from
	emptyBlocks       int // how many more blocks have no new coefficient
}

func (s *scanCopier) copyBlocks(nonzero []uint64, interval int) {
	for i := range nonzero {
		if i > 0 && interval > 0 && i%interval == 0 {
			s.restart()
		}
		switch {
		case s.first == 0 && s.refining:
			s.copyBits(1)
		case s.first == 0:
			s.copyDC()
		}
		if s.last > 0 {
			s.copyAC(&nonzero[i])
		}
	}
	s.write(0xff, (8-s.outBits)%8)
}

func (s *scanCopier) restart() {
	for s.in[0] != 0xff || s.in[1] < markerRST0 || s.in[1] > markerRST7 {
		s.in = s.in[1:]
	}
	s.in, s.inBits, s.readDC = s.in[2:], 0, 0
}

func (s *scanCopier) read(n int) (value int) {
	for range n {
		if s.inBits == 0 {
			s.inByte, s.in, s.inBits = s.in[0], s.in[1:], 8
			if s.inByte == 0xff {
				if s.in[0] != 0 {
					panic("a marker within a block")
				}
				s.in = s.in[1:]
			}
		}
		s.inBits--
		value = value<<1 | int(s.inByte>>s.inBits&1)
	}
	return value
}

func (s *scanCopier) write(value, n int) {
	for n--; n >= 0; n-- {
		s.outByte = s.outByte<<1 | byte(value>>n&1)
		if s.outBits++; s.outBits == 8 {
			s.out, s.outBits = append(s.out, s.outByte), 0
			if s.outByte == 0xff {
				s.out = append(s.out, 0)
			}
		}
	}
}

func (s *scanCopier) copyBits(n int) int {
	value := s.read(n)
	s.write(value, n)
	return value
}

// symbol decodes a Huffman code, whose bits next gives.
func symbol(table []byte, next func(n int) int) int {
	code, at := 0, huffmanHeader
	for _, count := range table[1:huffmanHeader] {
		if code = code<<1 | next(1); code < int(count) {
			return int(table[at+code])
		}
		code, at = code-int(count), at+int(count)
	}
	panic("no such Huffman code")
}

func (s *scanCopier) copyDC() {
	size := symbol(s.dc, s.read)
	difference := s.read(size)
	if size > 0 && difference < 1<<(size-1) {
		difference -= 1<<size - 1
	}
	s.readDC += difference
	difference, s.writtenDC = s.readDC-s.writtenDC, s.readDC
	size = bits.Len(uint(max(difference, -difference)))
	if difference < 0 {
		difference--
	}
	s.write(size, plainDCBits)
	s.write(difference, size)
}

func (s *scanCopier) copyAC(nonzero *uint64) {
	k := max(s.first, 1)
	// pass moves over that many zeros. A refining scan has a bit for each other coefficient on the way.
	pass := func(zeros int) {
		for ; k <= s.last; k++ {
			if s.refining && *nonzero>>k&1 != 0 {
				s.copyBits(1)
			} else if zeros--; zeros < 0 {
				return
			}
		}
	}
	for ; k <= s.last && s.emptyBlocks == 0; k++ {
		code := symbol(s.ac, s.copyBits)
		zeros, size := code>>4, code&15
		if size == 0 && zeros < 15 {
			s.emptyBlocks = 1<<zeros + s.copyBits(zeros)
			break
		}
		s.copyBits(size)
		if pass(zeros); size > 0 {
			*nonzero |= 1 << k
		}
	}
	if s.emptyBlocks > 0 {
		s.emptyBlocks--
		pass(64)
	}
}
