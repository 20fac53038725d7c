package media

import (
	"bytes"
	"fmt"
	"io"
)

// An Ogg file may be a chain of links, each a whole sound, as joining files or recording a
// broadcast gives. A codec knows only one link.

// maxLinks bounds memory, since each link has a decoder of its own.
const maxLinks = 256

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
	first, err := pageAt(file, h.Offset)
	if err != nil {
		return false, err
	}
	last, err := lastPage(file, span{h.Offset, h.end})
	return last.size > 0 && last.serial == first.serial, err
}

// findLinks walks from page to page. It leaves out the tags that some programs put after a link.
func findLinks(file io.ReaderAt, in span) (links []span, err error) {
	var before page
	for at := in.start; at < in.end; {
		p, err := pageAt(file, at)
		if err != nil {
			return nil, err
		}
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
		links[len(links)-1].end = at
	}
	return links, nil
}

// findPage returns where the first page in a span starts, or else the span's end.
func findPage(file io.ReaderAt, in span) (int64, error) {
	const step = 16 << 10
	for at := in.start; at < in.end; at += step {
		b, err := bytesAt(file, at, step+len(pageStart))
		if i := bytes.Index(b, []byte(pageStart)); i >= 0 || err != nil {
			return at + int64(i), err
		}
	}
	return in.end, nil
}
