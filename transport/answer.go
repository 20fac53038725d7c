package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/health"
	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// accept checks that an answer is the file, and the part of it, that the stream needs, and leaves
// the body at s.offset.
func (s *Stream) accept(b *body) *failure {
	resp := b.resp
	if inBrowser {
		// Reads from net/http's own Fetch transport, which a caller may supply, ignore the context.
		wire := resp.Body
		context.AfterFunc(b.ctx, func() { _ = wire.Close() })
	}
	switch code := resp.StatusCode; {
	case code == http.StatusOK, code == http.StatusNonAuthoritativeInfo, code == http.StatusPartialContent:
		return s.acceptContent(b)
	case code == http.StatusRequestedRangeNotSatisfiable && (s.measuring || s.askedRange()):
		b.drain()
		return s.acceptUnsatisfiable(resp)
	case code == http.StatusNotModified && !s.opened && s.req.Unless != (Validators{}):
		return &failure{verdict: fatal, err: ErrNotModified}
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests,
		code >= http.StatusInternalServerError && code != http.StatusNotImplemented:
		b.drain()
		return &failure{verdict: again, err: &StatusError{Code: code}, busy: isBusy(code), wait: retryAfter(resp.Header)}
	case code == http.StatusForbidden && s.client.hooks.mayRenew():
		b.drain()
		denied := markedError{&StatusError{Code: code}, health.ErrDenied}
		if s.req.Verified { // so it should be there, and the next attempt is signed anew
			return s.retry.doubt(denied)
		}
		return &failure{verdict: elsewhere, err: denied}
	default:
		b.drain()
		return &failure{verdict: elsewhere, err: &StatusError{Code: code}}
	}
}

// askedRange reports whether this attempt is for a range. After two bad answers to one, the stream
// asks for the whole file and skips forward.
func (s *Stream) askedRange() bool { return s.badRanges < 2 && (s.offset > 0 || s.req.Length > 0) }

func (s *Stream) acceptUnsatisfiable(resp *http.Response) *failure {
	total := int64(-1)
	if text, ok := strings.CutPrefix(resp.Header.Get("Content-Range"), "bytes */"); ok {
		total = parseCount(text)
	}
	switch {
	case s.measuring:
		return s.measured(total)
	case total >= 0 && (s.req.Size > 0 && total != s.req.Size || s.req.Length > 0 && total < s.end()):
		return wrongSize(total, max(s.req.Size, s.end()))
	case s.req.Length > 0:
		return &failure{verdict: elsewhere, err: ErrNoRanges}
	case s.req.Verified && total == s.offset:
		s.size = total
		s.dropBody()
		return nil
	case s.req.Verified && s.opened:
		return s.badRange()
	}
	if f := s.restart(); f != nil {
		return f
	}
	return &failure{verdict: adjusted, err: &StatusError{Code: resp.StatusCode}}
}

// badRange handles a part of the file that the stream cannot use.
func (s *Stream) badRange() *failure {
	switch {
	case s.req.Length > 0:
		return &failure{verdict: elsewhere, err: ErrNoRanges}
	case !s.askedRange():
		return &failure{verdict: again, err: errors.New("the host sent a part of the file that was not asked for")}
	}
	s.badRanges++
	return &failure{verdict: adjusted, err: ErrNoRanges}
}

func wrongSize(got, want int64) *failure {
	return &failure{verdict: elsewhere, err: fmt.Errorf("%w: it has %d bytes, not %d", ErrMismatch, got, want)}
}

// An extent says which bytes of the file a body holds. Length and total are -1 if unknown.
type extent struct{ start, length, total int64 }

func (s *Stream) acceptContent(b *body) *failure {
	resp := b.resp
	// Some proxies pass a part on with the status of the whole.
	b.partial = resp.StatusCode == http.StatusPartialContent || resp.Header.Get("Content-Range") != "" && (s.measuring || s.askedRange())
	encoding, err := s.encoding(b)
	if err != nil {
		return b.failure(err)
	}
	b.framed = isFramed(resp, encoding)
	at, ok := s.extentOf(b, encoding)
	switch {
	case s.measuring:
		return s.measure(b, at, encoding)
	case !ok, at.start > s.offset, at.length >= 0 && b.partial && at.start+at.length <= s.offset:
		return s.badRange()
	case s.req.Length > 0 && !b.partial && !s.wantsWholeFile(at.total):
		// A CDN may ignore a range only while it fills its cache, and a page of another size says nothing of the host.
		if s.retry.doubted && (at.total < 0 && encoding == "" || at.total == s.req.Size) {
			b.host.noRanges.set(true, habitLasts)
		}
		return s.retry.doubt(ErrNoRanges)
	}
	b.length = at.length
	if f := b.decode(encoding); f != nil {
		return f
	}
	if s.req.NoHTML && at.start == 0 && (!s.req.Verified || s.req.Size == 0 || at.total != s.req.Size) {
		head, html, err := sniffHTML(b.reader, resp.Header.Get("Content-Type"), s.retry.sources[0].url.Path)
		if err != nil {
			return b.failure(err)
		}
		if html {
			return &failure{verdict: elsewhere, err: errHTML}
		}
		b.reader = io.MultiReader(bytes.NewReader(head), b.reader)
	}
	if at.total >= 0 && (s.req.Size > 0 && at.total != s.req.Size || s.req.Length > 0 && at.total < s.end()) {
		return wrongSize(at.total, max(s.req.Size, s.end()))
	}

	validators := Validators{ETag: resp.Header.Get("ETag"), LastModified: resp.Header.Get("Last-Modified")}
	if !s.opened && inBrowser && s.req.Unless.matches(validators) {
		return &failure{verdict: fatal, err: ErrNotModified}
	}
	token := ""
	if encoding == "" { // otherwise the validator is that of the compressed bytes
		token = strongValidator(resp.Header)
	}
	// The same file cannot have another size: this is a part that does not say so.
	if s.askedRange() && token != "" && token == s.token && !b.partial && at.total >= 0 && s.size >= 0 && at.total != s.size {
		return s.badRange()
	}
	if !s.continues(token, at.total) {
		if f := s.restart(); f != nil {
			return f
		}
		if at.start > 0 {
			return &failure{verdict: adjusted, err: ErrRestarted}
		}
	}
	if err := b.skip(s.offset - at.start); err != nil {
		if errors.Is(err, io.EOF) && b.framed && !b.partial && s.size < 0 {
			// The file is shorter than what we hold.
			if f := s.restart(); f != nil {
				return f
			}
		}
		return b.failure(err)
	}
	s.validators, s.token = validators, token
	if at.total >= 0 {
		s.size = at.total
	}
	return nil
}

func (s *Stream) wantsWholeFile(total int64) bool {
	return s.req.Offset == 0 && (s.req.Length == total || s.req.Length == s.req.Size)
}

// continues reports whether an answer is of the same file as the bytes so far. It does not rely on
// If-Range, which some hosts ignore and a browser cannot send.
func (s *Stream) continues(token string, total int64) bool {
	switch {
	case s.offset == 0:
		return true
	case total >= 0 && (total < s.offset || s.size >= 0 && total != s.size):
		return false
	case s.req.Verified:
		return true
	case s.token == "":
		return !s.holdsBytes()
	}
	return token == s.token
}

// extentOf reports false for a range that cannot be placed in the file.
func (s *Stream) extentOf(b *body, encoding string) (extent, bool) {
	resp := b.resp
	length := resp.ContentLength
	if encoding != "" {
		length = -1
	}
	if !b.partial {
		return extent{0, length, length}, true
	}
	unknown := extent{0, -1, -1}
	value := resp.Header.Get("Content-Range")
	if encoding != "" {
		return unknown, false // a slice of the compressed bytes
	}
	if value == "" && inBrowser && s.req.Verified {
		return extent{s.offset, length, -1}, true // hidden by CORS; the hash will tell
	}
	span, totalText, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(value), "bytes "), "/")
	firstText, lastText, _ := strings.Cut(span, "-")
	first, last, total := parseCount(firstText), parseCount(lastText), parseCount(totalText)
	if first < 0 || last < first || total >= 0 && last >= total || length >= 0 && length != last-first+1 {
		return unknown, false
	}
	return extent{first, last - first + 1, total}, true
}

// parseCount returns -1 for anything but a number of bytes.
func parseCount(text string) int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 62)
	if err != nil {
		return -1
	}
	return int64(n)
}

// strongValidator returns a value that changes whenever any byte does, or "". A date will do only
// if there is no ETag, and it is so old that the file cannot have changed twice within its second.
func strongValidator(h http.Header) string {
	if tag := h.Get("ETag"); tag != "" {
		if isStrong(tag) {
			return tag
		}
		return ""
	}
	modified, err1 := http.ParseTime(h.Get("Last-Modified"))
	now, err2 := http.ParseTime(h.Get("Date"))
	if err1 != nil || err2 != nil || now.Sub(modified) < time.Minute {
		return ""
	}
	return h.Get("Last-Modified")
}

func isStrong(validator string) bool {
	return validValue(validator) && opaqueTag(validator) == validator
}

func opaqueTag(tag string) string { return strings.TrimPrefix(tag, "W/") }
