package loadertest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

// A plan is the sum of the faults on one answer. Offsets are -1 if unset.
type plan struct {
	drop, silent, html                      bool
	status                                  int
	header                                  http.Header
	ignoreRange, ignoreIfRange, refuseRange bool
	shift, rangeLimit                       int64
	gzip, weak, anonymous                   bool
	unframed, chunked, endless              bool
	cutAt, stallAt, flipAt                  int64
	delay, pause                            time.Duration
	piece                                   int64
	gate                                    *Gate
}

func (p *plan) add(f Fault) {
	if f.apply != nil {
		f.apply(p)
	}
}

const portalPage = "<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Sign in to use this network.</body></html>\n"

func (o *Origin) serve(w http.ResponseWriter, r *http.Request) {
	a := answer{origin: o, w: w, gone: r.Context().Done(), entry: o.record(r)}
	a.plan = plan{header: http.Header{}, cutAt: -1, stallAt: -1, flipAt: -1}
	o.mu.Lock()
	a.add(o.nextFault(r))
	a.healed = o.healed
	cors := o.cors
	o.mu.Unlock()

	a.beforeHeaders()
	h := w.Header()
	if cors {
		h.Set("Access-Control-Allow-Origin", "*")
		h.Set("Access-Control-Allow-Headers", "*, Authorization")
		h.Set("Access-Control-Expose-Headers", "ETag, Content-Range, Content-Encoding, Retry-After")
	}
	status, body := a.compose(r, h)
	switch {
	case a.unframed:
		h.Set("Transfer-Encoding", "identity") // net/http's way to ask for a close-delimited body
	case !a.chunked:
		h.Set("Content-Length", strconv.Itoa(len(body)))
	}
	for name, values := range a.header {
		h[name] = values
		if values[0] == "" {
			h[name] = nil
		}
	}
	if r.Method == http.MethodHead {
		body, a.endless = nil, false
	}
	a.send(status, body)
}

// compose sets the headers that describe the content, and returns the status and the body.
func (a *answer) compose(r *http.Request, h http.Header) (int, []byte) {
	switch {
	case a.html:
		h.Set("Content-Type", "text/html; charset=utf-8")
		return http.StatusOK, []byte(portalPage)
	case a.status != 0:
		return a.status, nil
	case r.Method == http.MethodOptions:
		return http.StatusNoContent, nil
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return http.StatusMethodNotAllowed, nil
	}
	f, ok := a.origin.lookup(r.URL.Path)
	if !ok {
		return http.StatusNotFound, []byte("not found\n")
	}
	h.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(r.URL.Path)), "application/octet-stream"))
	if !a.anonymous {
		h.Set("ETag", f.etag)
		if a.weak {
			h.Set("ETag", "W/"+f.etag)
		}
		if !f.modified.IsZero() {
			h.Set("Last-Modified", f.modified.UTC().Format(http.TimeFormat))
		}
		if unchanged(r, f) {
			return http.StatusNotModified, nil
		}
	}
	data := f.data
	if a.flipAt >= 0 && a.flipAt < int64(len(data)) {
		data = bytes.Clone(data)
		data[a.flipAt] ^= 0xff
	}
	if a.gzip {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, _ = z.Write(data)
		_ = z.Close()
		data = packed.Bytes()
		h.Set("Content-Encoding", "gzip")
	}
	return a.slice(r, h, data)
}

func unchanged(r *http.Request, f file) bool {
	if tags := r.Header.Get("If-None-Match"); tags != "" {
		return tags == "*" || strings.Contains(tags, f.etag)
	}
	since, err := http.ParseTime(r.Header.Get("If-Modified-Since"))
	return err == nil && !f.modified.IsZero() && !f.modified.Truncate(time.Second).After(since)
}

// slice applies the request's Range. As on S3, a list of several ranges gets the whole file.
func (a *answer) slice(r *http.Request, h http.Header, data []byte) (int, []byte) {
	size := int64(len(data))
	start, end, ranged := parseRange(r.Header.Get("Range"), size)
	if condition := r.Header.Get("If-Range"); condition != "" && !a.ignoreIfRange {
		ranged = ranged && !a.weak && (condition == h.Get("ETag") || condition == h.Get("Last-Modified"))
	}
	if !a.ignoreRange {
		h.Set("Accept-Ranges", "bytes")
	}
	switch {
	case !ranged || a.ignoreRange:
		return http.StatusOK, data
	case a.refuseRange || start >= end:
		h.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
		return http.StatusRequestedRangeNotSatisfiable, nil
	}
	start = min(max(start+a.shift, 0), end-1)
	if a.rangeLimit > 0 && a.rangeLimit < end-start {
		end = start + a.rangeLimit
	}
	h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, size))
	return http.StatusPartialContent, data[start:end]
}

func parseRange(value string, size int64) (start, end int64, ok bool) {
	span, ok := strings.CutPrefix(value, "bytes=")
	firstText, lastText, dash := strings.Cut(span, "-")
	first, firstErr := strconv.ParseInt(firstText, 10, 64)
	last, lastErr := strconv.ParseInt(lastText, 10, 64)
	switch {
	case !ok || !dash:
	case firstText == "" && lastErr == nil:
		return max(size-last, 0), size, true
	case firstErr == nil && lastText == "":
		return first, size, true
	case firstErr == nil && lastErr == nil && first <= last:
		return first, min(last, size-1) + 1, true
	}
	return 0, 0, false
}
