package transport

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// prepare makes req the request of the next attempt: to the current source, for the bytes that are
// still missing, and signed anew.
func (s *Stream) prepare(req *http.Request) error {
	if s.holdsBytes() && !s.req.Verified && s.token == "" && !s.measuring {
		if f := s.restart(); f != nil {
			return f.err
		}
	}
	if err := s.awaitTurn(); err != nil {
		return err
	}
	src := s.retry.sources[0]
	u := *src.url
	u.User = nil
	*req = *(&http.Request{Method: http.MethodGet, URL: &u, Header: http.Header{}}).WithContext(s.ctx)
	if src.trusted {
		for name, values := range s.client.header {
			req.Header[name] = slices.Clone(values)
		}
	}
	maps.Copy(req.Header, s.header())
	if user := src.url.User; user != nil && req.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if !src.trusted || s.client.hooks.prepare == nil {
		return nil
	}
	if err := s.client.hooks.prepare(req); err != nil {
		return fmt.Errorf("preparing the request: %w", scrub(err))
	}
	_, err := cleanHeader(req.Header)
	return err
}

// header returns the headers that any host may see.
func (s *Stream) header() http.Header {
	h := http.Header{}
	ranged := s.measuring || s.askedRange()
	switch {
	case ranged && s.req.Length > 0:
		h.Set("Range", fmt.Sprintf("bytes=%d-%d", s.offset, s.end()-1))
	case ranged:
		h.Set("Range", fmt.Sprintf("bytes=%d-", s.offset))
	}
	if s.req.Fresh || s.req.Unless != (Validators{}) {
		h.Set("Cache-Control", "no-cache")
	}
	if inBrowser {
		return h // any other header would cost a preflight; accept compares the validators instead
	}
	// Naming an encoding also stops net/http from decoding one behind our back.
	h.Set("Accept-Encoding", "identity")
	if s.req.Fresh && !ranged {
		h.Set("Accept-Encoding", "gzip")
	} else {
		h.Add("Cache-Control", "no-transform")
	}
	if ranged && !s.req.Verified && s.token != "" {
		h.Set("If-Range", s.token)
	}
	switch unless := s.req.Unless; {
	case s.opened || !validValue(unless.ETag+unless.LastModified):
	case unless.ETag != "":
		h.Set("If-None-Match", unless.ETag)
	case unless.LastModified != "":
		h.Set("If-Modified-Since", unless.LastModified)
	}
	return h
}

// A streamTransport carries a stream's current attempt, and its redirects, over the host's connections.
type streamTransport struct{ stream *Stream }

func (t streamTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	s, b := t.stream, t.stream.body
	if req.Response == nil { // not a redirect
		b.pass, b.refusal = b.host.admit(s.ctx)
		if b.refusal != nil {
			return nil, b.refusal
		}
		b.pool, b.sent = b.host.lanes.poolFor(s.class()), time.Now()
		s.client.requests.Add(1)
		if s.retry.retrying {
			s.retry.retrying = false
			s.client.retries.Add(1)
		}
	}
	b.watchdog.start()
	return b.pool.transport.RoundTrip(req.WithContext(b.traced(&b.conn))) //nolint:bodyclose,nolintlint // body.close does; in a browser the linter does not know the type
}

// judge returns what is wrong with the result of the current attempt, or nil.
func (s *Stream) judge(resp *http.Response, err error) *failure {
	b := s.body
	b.watchdog.stop()
	defer b.pass.settle(nil)
	switch {
	case err == nil:
		b.pass.settle(nil)
		b.resp = resp
		b.host.heard()
		s.client.health.multiplexed.Store(resp.ProtoMajor >= 2)
		b.host.lanes.poolFor(s.class()) // the answer may show that the express lane would help
		return s.accept(b)
	case s.ctx.Err() != nil:
		return &failure{verdict: fatal, err: context.Cause(s.ctx)}
	case b.refusal != nil:
		return unreachable(b.refusal, b.pass.wasDown)
	case b.ctx.Err() != nil:
		f := b.failure(err)
		b.pass.settle(errStalled)
		return f
	case errors.Is(err, errLasting), errors.Is(err, ErrIntercepted):
		return &failure{verdict: elsewhere, err: scrub(err)}
	case isInterception(err):
		return &failure{verdict: elsewhere, err: intercepted(scrub(err))}
	case isDialError(err):
		err = scrub(err)
		if !b.redirected {
			b.host.dialFailed(err, time.Since(b.sent))
			b.pass.settle(err)
		}
		return unreachable(err, b.pass.wasDown || b.redirected)
	}
	return b.failure(err)
}

// unreachable gives a host that worked until now a second chance, as it may be restarting. One that
// is known to be down gets none, so that a long queue fails with no sleeping.
func unreachable(cause error, known bool) *failure {
	if known {
		return &failure{verdict: elsewhere, err: offline(cause)}
	}
	return &failure{verdict: again, err: offline(cause)}
}

func isDialError(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, dns := errors.AsType[*net.DNSError](err)
	return dns
}

// cleanHeader copies h with canonical names and trimmed values, and refuses what HTTP cannot carry.
func cleanHeader(h map[string][]string) (http.Header, error) {
	clean := make(http.Header, len(h))
	for name, values := range h {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
			name, _, _ = strings.Cut(name, ":") // the rest may be a value, put there by mistake
			return nil, fmt.Errorf("transport: the header name that starts %q has a character that HTTP forbids", name)
		}
		for _, value := range values {
			if !validValue(strings.TrimSpace(value)) {
				return nil, fmt.Errorf("transport: the value of header %s has a control character", name)
			}
			clean.Add(name, strings.TrimSpace(value))
		}
	}
	return clean, nil
}

func validValue(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
