package transport

import (
	"errors"
	"io"
	"slices"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// A body that ends only by the closing of its connection may have been cut. With no size to compare
// it with, the stream asks for the bytes after it, and learns the size from the answer.

// isFramed reports whether a cut in resp's body would be seen as one.
func isFramed(resp *http.Response, encoding string) bool {
	return resp.ContentLength >= 0 || resp.ProtoMajor >= 2 || slices.Contains(resp.TransferEncoding, "chunked") || encoding != "" || inBrowser
}

// measure takes a 200 or 206 answer to that question.
func (s *Stream) measure(b *body, at extent, encoding string) *failure {
	switch {
	case at.total >= 0:
		return s.measured(at.total)
	case b.partial:
		return s.unfinished()
	}
	// The host has neither lengths nor ranges. Two bodies are unlikely to be cut at the same byte.
	if f := b.decode(encoding); f != nil {
		return f
	}
	switch err := b.skip(s.offset + 1); {
	case err == nil:
		return s.unfinished()
	case errors.Is(err, io.EOF) && (b.framed || b.consumed == s.offset):
		return s.measured(b.consumed)
	case errors.Is(err, io.EOF):
		return b.failure(io.ErrUnexpectedEOF)
	default:
		return b.failure(err)
	}
}

// measured ends the stream if it has the whole file, or if the host cannot tell (-1).
func (s *Stream) measured(total int64) *failure {
	if total >= 0 && total != s.offset {
		if total > s.offset {
			s.size = total
		} else if f := s.restart(); f != nil {
			return f
		}
		return s.unfinished()
	}
	s.measuring, s.size = false, s.offset
	s.dropBody()
	return nil
}

func (s *Stream) unfinished() *failure {
	s.measuring = false
	return &failure{verdict: again, err: offline(io.ErrUnexpectedEOF)}
}
