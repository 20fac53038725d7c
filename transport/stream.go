package transport

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/base/backoff"
)

// maxRestarts bounds how often one stream may throw away what it has delivered.
const maxRestarts = 4

// A Stream is the body of one file, or of a range of it. Close may be called from any goroutine,
// and interrupts Read; the other methods are for one goroutine at a time.
type Stream struct {
	client *Client
	req    Request
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu   sync.Mutex // held by Read, so that Close can wait for it
	body *body      // nil between attempts
	err  error      // final

	offset     int64
	size       int64 // -1 if unknown
	validators Validators
	token      string

	retry     retryState
	opened    bool // Open has returned
	badRanges int  // unusable answers to a range request, in a row
	measuring bool // the next request only asks how long the file is
	restarted bool // the caller has yet to be told
	restarts  int
	demand    *demand // in which it is counted; at first a dummy
}

// Open starts a stream and returns once a host has given a usable answer. ctx governs the whole
// life of the stream. The caller must Close it.
//
// If the file cannot be continued from r.Offset, the stream starts from byte 0: check [Stream.Offset].
func (c *Client) Open(ctx context.Context, r Request) (*Stream, error) {
	u, err := parseURL(r.URL)
	if err != nil {
		return nil, err
	}
	sources, err := c.routes.sources(u)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", display(u), err)
	}
	if r.Attempts <= 0 {
		r.Attempts = c.attempts
	}
	skipped := max(r.SkipHosts, 0) % len(sources)
	sources = slices.Concat(sources[skipped:], sources[:skipped])
	s := &Stream{client: c, req: r, offset: r.Offset, size: -1, demand: &demand{}}
	if isStrong(r.Resume) {
		s.token = r.Resume
	}
	if r.Size > 0 {
		s.size = r.Size
	}
	if r.Length == 0 && (r.Size > 0 && r.Offset > r.Size || !r.Verified && s.token == "") {
		s.offset = 0
	}
	s.retry = retryState{name: display(u), sources: sources, furthest: s.offset, queued: backoff.Queued(ctx)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	err = c.register(s)
	if err == nil && (!r.Verified || s.offset != s.size) {
		err = s.connect()
	}
	if err != nil {
		return nil, s.finish(err)
	}
	s.opened, s.restarted = true, false
	return s, nil
}

// Offset returns the position in the file of the next byte that Read will return.
func (s *Stream) Offset() int64 { return s.offset }

// Size returns the size of the whole file, or -1 while it is unknown.
func (s *Stream) Size() int64 { return s.size }

// Validators returns the file's validators, for a later [Request.Unless]. They may change at a restart.
func (s *Stream) Validators() Validators { return s.validators }

// ResumeToken returns the value for a later [Request.Resume], or "" if the host gave no strong
// validator. It may change at a restart.
func (s *Stream) ResumeToken() string { return s.token }

// Read implements [io.Reader], and resumes a broken body by itself. It returns [io.EOF] only at the
// true end. Every error but [ErrRestarted] is final.
func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && len(p) > 0 {
		var n int
		var err error
		switch {
		case s.ctx.Err() != nil:
			err = context.Cause(s.ctx)
		case s.offset == s.end():
			err = s.checkEnd()
		case s.body == nil:
			err = s.connect()
			if err == nil && s.restarted {
				s.restarted = false
				return 0, ErrRestarted
			}
		default:
			n, err = s.readBody(p)
		}
		if err != nil {
			s.err = s.finish(err)
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, s.err
}

// Close ends the stream. It always returns nil, and may be called more than once.
func (s *Stream) Close() error {
	s.cancel(fs.ErrClosed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = s.finish(fs.ErrClosed)
	}
	return nil
}

// end is the offset at which the stream is complete, or -1 if unknown.
func (s *Stream) end() int64 {
	if s.req.Length > 0 {
		return s.req.Offset + s.req.Length
	}
	return s.size
}

// readBody reads once from the current answer. It returns only final errors: after any other, the
// body is gone and the next turn of Read connects again.
func (s *Stream) readBody(p []byte) (int, error) {
	b := s.body
	if end := s.end(); end >= 0 {
		p = p[:min(int64(len(p)), end-s.offset)]
	}
	n, err := b.Read(p)
	s.offset += int64(n)
	s.retry.reached(s.offset)
	switch {
	case err == nil, s.offset == s.end():
		return n, nil // checkEnd looks at how the body ends
	case !errors.Is(err, io.EOF):
		return n, s.broke(b.failure(err))
	case b.partial && b.delivered > 0 && b.complete():
		// A short range is the host's right. Ask for the rest.
		s.measuring = s.end() < 0
		s.dropBody()
		return n, nil
	case s.end() >= 0 && b.framed && !b.partial:
		return n, s.broke(&failure{verdict: again, err: fmt.Errorf("%w: it ends after %d of %d bytes", ErrMismatch, s.offset, s.end())})
	case s.end() >= 0 || b.partial:
		return n, s.broke(b.failure(io.ErrUnexpectedEOF))
	case b.framed:
		s.size = s.offset
		return n, nil
	default:
		// Only the closing of the connection marked the end, and a cut looks the same.
		s.measuring = true
		s.dropBody()
		return n, nil
	}
}

// checkEnd returns io.EOF, unless the body goes on past the size of the file.
func (s *Stream) checkEnd() error {
	if b := s.body; b != nil && (s.offset == s.size || b.complete()) {
		var extra [1]byte
		switch n, err := io.ReadFull(b, extra[:]); {
		case n > 0:
			return fmt.Errorf("%w: it is longer than %d bytes", ErrMismatch, s.offset)
		case errors.Is(err, gzip.ErrChecksum):
			return fmt.Errorf("%w: %w", ErrMismatch, err)
		}
	}
	return io.EOF
}

// holdsBytes reports whether the caller has bytes that the next answer must fit.
func (s *Stream) holdsBytes() bool {
	return s.offset > s.req.Offset || s.req.Length == 0 && s.offset > 0
}

// restart gives up the bytes so far.
func (s *Stream) restart() *failure {
	if s.req.Length > 0 && s.token == "" && !s.req.Verified {
		return &failure{verdict: elsewhere, err: fmt.Errorf("%w: a range broke, and there is no strong validator to resume it under", ErrNoRanges)}
	}
	if s.req.Length > 0 {
		return &failure{verdict: elsewhere, err: fmt.Errorf("%w: it changed while a range was read", ErrMismatch)}
	}
	if s.offset > 0 {
		s.restarts++
		if s.restarts > maxRestarts {
			return &failure{verdict: fatal, err: fmt.Errorf("%w: the download broke %d times, and the host gives no way to resume it", ErrOffline, s.restarts)}
		}
		s.restarted = true
	}
	s.offset, s.token, s.size = 0, "", -1
	if !s.opened {
		s.retry.furthest = 0
	}
	if s.req.Size > 0 {
		s.size = s.req.Size
	}
	return nil
}

// class returns the current priority, and keeps the client's count of streams true.
func (s *Stream) class() Class {
	class := s.req.class()
	d := s.client.flow.demand(class)
	d.last.Store(clock())
	if d != s.demand {
		s.demand.open.Add(-1)
		d.open.Add(1)
		s.demand = d
	}
	return class
}

func (s *Stream) dropBody() {
	if s.body != nil {
		s.body.close()
		s.body = nil
	}
}

// finish releases everything, and returns err as the caller should see it.
func (s *Stream) finish(err error) error {
	s.dropBody()
	s.cancel(fs.ErrClosed)
	s.demand.open.Add(-1)
	s.client.unregister(s)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return err
	}
	return fmt.Errorf("%s: %w", s.retry.name, err)
}
