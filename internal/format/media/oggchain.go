package media

import (
	"bytes"
	"fmt"
	"io"
)

// An Ogg file may be a chain of links, each a whole sound, as joining files or recording a
// broadcast gives. The decoder knows only one link, with nothing after it.

const (
	// maxLinks bounds memory, since each link has a decoder of its own.
	maxLinks = 256

	maxPageBytes = pageHeader + 255 + 255*255
)

// A page is what the header of an Ogg page says.
type page struct {
	size        int64 // with the header; 0 if there is no page
	first, last bool  // of its link
	serial      uint32
}

func parsePage(b []byte) page {
	if len(b) < pageHeader || string(b[:5]) != "OggS\x00" {
		return page{}
	}
	segments := int(b[pageHeader-1])
	p := page{size: int64(pageHeader + segments), first: b[5]&2 != 0, last: b[5]&4 != 0, serial: le.Uint32(b[14:])}
	for _, size := range b[pageHeader:min(len(b), pageHeader+segments)] {
		p.size += int64(size)
	}
	return p
}

// surveyOgg finds the links.
func surveyOgg(file io.ReaderAt, h Sound, arriving bool) (Sound, error) {
	if arriving {
		if single, err := endsAsItStarts(file, h); single || err != nil {
			return h, err
		}
	}
	spans, err := findLinks(file, span{h.Offset, h.end})
	if err != nil || len(spans) == 0 { // the decoder says what is wrong with the first page
		return h, err
	}
	h.Size = spans[0].end - h.Offset
	for _, s := range spans[1:] {
		link, err := readOgg(file, s.start, s.end)
		if err != nil {
			return h, err
		}
		if link.SampleRate != h.SampleRate {
			return h, unsupported("a chained Ogg file whose sample rate changes", oggAdvice)
		}
		h.chained = append(h.chained, link)
	}
	return h, nil
}

// endsAsItStarts reports whether a file ends with a page that has the serial number of its first.
// Each link of a chain must have a number of its own.
func endsAsItStarts(file io.ReaderAt, h Sound) (bool, error) {
	first, err := bytesAt(file, h.Offset, pageHeader)
	if err != nil {
		return false, err
	}
	n := min(h.end-h.Offset, maxPageBytes)
	tail, err := bytesAt(file, h.end-n, int(n))
	last := parsePage(tail[max(bytes.LastIndex(tail, []byte("OggS\x00")), 0):])
	return last.size > pageHeader && last.serial == parsePage(first).serial, err
}

// findLinks walks from page to page. It leaves out the tags that some programs put after a link.
func findLinks(file io.ReaderAt, in span) (links []span, err error) {
	var before page
	for at := in.start; at < in.end; {
		b, err := bytesAt(file, at, pageHeader+255)
		if err != nil {
			return nil, err
		}
		p := parsePage(b)
		switch {
		case p.size == 0:
			if at, err = findPage(file, span{at + 1, in.end}); err != nil {
				return nil, err
			}
			continue
		case p.first && before.first && !before.last:
			return nil, unsupported("an Ogg file with a second track, such as a cover picture", oggAdvice)
		case p.first && len(links) == maxLinks:
			return nil, unsupported(fmt.Sprintf("a chained Ogg file of more than %d links", maxLinks), oggAdvice)
		case p.first, links == nil:
			links = append(links, span{at, at})
		}
		at, before = min(at+p.size, in.end), p
		if p.size > pageHeader { // some encoders end with an empty page, at which the decoder panics
			links[len(links)-1].end = at
		}
	}
	return links, nil
}

// findPage returns where the first page in a span starts, or else the span's end.
func findPage(file io.ReaderAt, in span) (int64, error) {
	const step, pattern = 16 << 10, "OggS\x00"
	for at := in.start; at < in.end; at += step {
		b, err := bytesAt(file, at, step+len(pattern))
		if i := bytes.Index(b, []byte(pattern)); i >= 0 || err != nil {
			return at + int64(i), err
		}
	}
	return in.end, nil
}
