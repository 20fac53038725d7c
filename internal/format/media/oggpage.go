package media

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
)

const (
	// pageHeader is the size of a page's fixed start. Its last byte counts the segments, whose sizes follow.
	pageHeader   = 27
	maxPageBytes = pageHeader + 255 + 255*fullSegment
	pageStart    = "OggS\x00"

	// A packet is a run of segments, which ends with one that is not full. It may span pages.
	fullSegment = 255

	// noGranule is the granule position of a page on which no packet ends.
	noGranule = -1
)

// A page is what the header of an Ogg page says.
type page struct {
	size        int64 // with the header; 0 if there is no page
	first, last bool  // of its link
	continued   bool  // it starts within a packet
	serial      uint32
	granule     int64  // the number of the frame that follows the last packet to end on it
	segments    []byte // their sizes
}

func parsePage(b []byte) page {
	if len(b) < pageHeader || !bytes.HasPrefix(b, []byte(pageStart)) {
		return page{}
	}
	header := pageHeader + int(b[pageHeader-1])
	p := page{
		size: int64(header), continued: b[5]&1 != 0, first: b[5]&2 != 0, last: b[5]&4 != 0,
		granule: int64(le.Uint64(b[6:])), serial: le.Uint32(b[14:]), segments: b[pageHeader:min(len(b), header)],
	}
	for _, size := range p.segments {
		p.size += int64(size)
	}
	return p
}

func pageAt(file io.ReaderAt, at int64) (page, error) {
	b, err := bytesAt(file, at, pageHeader+255)
	return parsePage(b), err
}

// lastPage returns the last page of a span that ends some sound, if one is near its end.
func lastPage(file io.ReaderAt, in span) (page, error) {
	n := min(in.end-in.start, maxPageBytes)
	tail, err := bytesAt(file, in.end-n, int(n))
	for at := len(tail); ; {
		if at = bytes.LastIndex(tail[:at], []byte(pageStart)); at < 0 {
			return page{}, err
		}
		if p := parsePage(tail[at:]); p.granule > 0 && p.packets() > 0 {
			return p, nil
		}
	}
}

// packets counts those that end in the page's segments.
func (p page) packets() int { return len(p.segments) - bytes.Count(p.segments, []byte{fullSegment}) }

// A packetReader reads the packets of one link. A copy of it marks a place to go back to.
type packetReader struct {
	file io.ReaderAt
	next int64  // where the next page starts
	page page   // without the segments that have been read
	body []byte // of the segments that are left
}

func (r *packetReader) read() (packet []byte, err error) {
	for {
		for len(r.page.segments) == 0 {
			if err := r.turnPage(); err != nil {
				return nil, err
			}
		}
		size := r.page.segments[0]
		packet = append(packet, r.body[:size]...)
		r.page.segments, r.body = r.page.segments[1:], r.body[size:]
		if size < fullSegment {
			return packet, nil
		}
	}
}

// granule returns the number of the frame that follows the packet just read, if the file states it.
func (r *packetReader) granule() (frame int64, stated bool) {
	return r.page.granule, r.page.packets() == 0 && r.page.granule != noGranule
}

func (r *packetReader) turnPage() error {
	p, err := pageAt(r.file, r.next)
	if err != nil {
		return err
	}
	b := make([]byte, p.size)
	if _, err := io.ReadFull(io.NewSectionReader(r.file, r.next, p.size), b); err != nil {
		return err
	}
	if p.size == 0 {
		return io.ErrUnexpectedEOF
	}
	if !checksumHolds(b) {
		return errors.New("a checksum in it is wrong")
	}
	r.next, r.page, r.body = r.next+p.size, p, b[pageHeader+len(p.segments):]
	return nil
}

// checksumHolds checks a page. Ogg's CRC is IEEE's with the bits in the other order, and not inverted.
func checksumHolds(b []byte) bool {
	mirrored := slices.Clone(b)
	clear(mirrored[22:26])
	for i, c := range mirrored {
		mirrored[i] = bits.Reverse8(c)
	}
	return bits.Reverse32(^crc32.Update(^uint32(0), crc32.IEEETable, mirrored)) == le.Uint32(b[22:])
}
