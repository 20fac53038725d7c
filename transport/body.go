package transport

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// A body is one attempt's answer: the wire, watched for stalls and paced, under an optional decoder.
type body struct {
	stream   *Stream
	host     *host
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog watchdog

	pass       pass
	refusal    error // why the request was not sent
	pool       *pool // nil until the request is sent
	conn       connection
	sent       time.Time
	redirected bool
	resp       *http.Response

	reader    io.Reader // the file's bytes
	partial   bool      // a 206
	framed    bool      // a cut cannot pass for the end
	length    int64     // of reader, or -1
	consumed  int64     // from reader
	delivered int64     // of those, not skipped
	received  int64     // from the wire
	owed      int       // bytes read and not yet paid for under the rate limit
}

func newBody(s *Stream, h *host) *body {
	b := &body{stream: s, host: h, length: -1}
	b.ctx, b.cancel = context.WithCancelCause(s.ctx)
	b.watchdog = watchdog{limit: s.client.stallTimeout, queued: b.queued, abort: func() { b.cancel(errStalled) }}
	b.reader = (*wire)(b)
	return b
}

// queued reports whether other answers are arriving on what may be the same connection. On a slow
// link an HTTP/2 server, or a browser, can keep a healthy request waiting for a long time.
func (b *body) queued() bool {
	heard := b.pool.lastHeard.Load()
	return b.stream.client.health.Multiplexed() && heard != 0 && clock()-heard < int64(b.watchdog.limit)
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	b.consumed += int64(n)
	b.delivered += int64(n)
	return n, err
}

func (b *body) skip(n int64) error {
	_, err := io.CopyN(io.Discard, b, n)
	b.delivered = 0
	return err
}

// complete reports whether all that the headers promised has been read.
func (b *body) complete() bool { return b.consumed == b.length }

// failure classifies a broken connection, and tells the host of a stall.
func (b *body) failure(err error) *failure {
	if errors.Is(context.Cause(b.ctx), errStalled) {
		err = errStalled
		silent := b.host.quiet()
		b.host.lanes.stalled(b, silent)
		if silent { // only now, so that no probe goes out on the old connection
			b.host.lost()
		}
	}
	return &failure{verdict: again, err: offline(scrub(err))}
}

func (b *body) close() {
	b.watchdog.stop()
	if b.resp != nil {
		_ = b.resp.Body.Close()
		b.resp.Body = io.NopCloser(strings.NewReader("")) // go-retryablehttp would read on, with no time limit
	}
	b.cancel(context.Canceled)
}

// maxDrain is the largest error page worth reading to keep its connection.
const maxDrain = 16 << 10

// drain reads a short unwanted body, briefly, so that an HTTP/1 connection can be used again.
func (b *body) drain() {
	if b.resp.ProtoMajor == 1 && b.resp.ContentLength <= maxDrain {
		timer := time.AfterFunc(drainTime, func() { b.cancel(context.Canceled) })
		defer timer.Stop()
		_, _ = io.CopyN(io.Discard, b.resp.Body, maxDrain+1)
	}
}

// wire reads the bytes as they were sent.
type wire body

func (w *wire) Read(p []byte) (int, error) {
	s := w.stream
	c := s.client
	most, err := c.flow.wait(w.ctx, s, w.owed)
	if err != nil {
		return 0, err
	}
	w.watchdog.start()
	n, err := w.resp.Body.Read(p[:min(len(p), most)])
	w.watchdog.stop()
	w.owed = n
	w.received += int64(n)
	if n > 0 {
		c.bytes.Add(int64(n))
		c.health.heard()
		now := clock()
		w.host.lastHeard.Store(now)
		w.pool.lastHeard.Store(now)
	}
	if err != nil || w.received == w.resp.ContentLength {
		// There may be no next Read, and many small files must obey the limit too.
		w.owed = 0
		if _, stopped := c.flow.wait(w.ctx, s, n); stopped != nil {
			return 0, stopped
		}
	}
	return n, err
}
