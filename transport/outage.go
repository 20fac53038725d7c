package transport

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// filesInAnOutage is how many different files a host must refuse in a row before the fault is
// taken to be the host's. One or two broken files must not hold up the rest.
const filesInAnOutage = 3

// isBusy reports a status that speaks of the host, or of the server behind it, and not of one file.
func isBusy(code int) bool {
	const firstCloudflare, lastCloudflare = 520, 530
	return code == http.StatusTooManyRequests || code == http.StatusInternalServerError ||
		code >= http.StatusBadGateway && code <= http.StatusGatewayTimeout || code >= firstCloudflare && code <= lastCloudflare
}

// An outage is a host's current run of busy answers, shared by all of its streams. Once the run
// covers a few files, the host gets one request at a time, with a pause before each.
type outage struct {
	mu      sync.Mutex    // guards the fields below; no other lock is taken under it
	round   int           // grows with each answer that counts; answers to earlier rounds are old news
	changed chan struct{} // closed when round grows; nil if nobody waits
	refusals
}

// refusals are what an outage has seen. The zero value is a healthy host.
type refusals struct {
	files    []refusedFile // at most filesInAnOutage
	err      error
	failures int // rounds refused in a row
	began    time.Time
	asked    time.Time // when the last refused request was sent
	next     time.Time // when another may be
}

// A refusedFile is a file, or one range of a pack.
type refusedFile struct {
	url    string
	offset int64
}

// refused records a busy answer to the request of b, and returns when the run of them began.
func (o *outage) refused(b *body, f *failure) time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.restartIfIdle()
	file := refusedFile{url: b.stream.req.URL}
	if b.stream.req.Length > 0 {
		file.offset = b.stream.req.Offset
	}
	if len(o.files) < filesInAnOutage && !slices.Contains(o.files, file) {
		o.files = append(o.files, file)
	}
	if b.round == o.round || o.failures == 0 {
		o.failures++
		o.err, o.asked, o.next = f.err, b.sent, time.Now().Add(backoff.Attempt.Wait(o.failures))
		o.endRound()
	}
	if f.wait > time.Until(o.next) {
		o.next = time.Now().Add(f.wait)
	}
	return o.began
}

// end records that the request of b had another result than a busy answer.
func (o *outage) end(b *body) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.files != nil && b.round == o.round {
		o.refusals = refusals{}
		o.endRound()
	}
}

// restartIfIdle counts an outage anew if nobody has asked for a while, so that the next streams get
// their full patience. They still go one at a time. It needs o.mu.
func (o *outage) restartIfIdle() {
	if time.Since(o.next) > stateLasts {
		o.failures, o.began = 0, time.Now()
	}
}

// endRound needs o.mu.
func (o *outage) endRound() {
	o.round++
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// A turn is an outage's reply to a stream that wants to send a request. With neither err nor
// changed, the stream may send it.
type turn struct {
	round   int
	err     error           // the stream has waited long enough
	changed <-chan struct{} // the stream must wait for this, or for wait to pass, and ask again
	wait    time.Duration
}

func (o *outage) takeTurn(s *Stream, class Class) turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.files) < filesInAnOutage {
		return turn{round: o.round}
	}
	o.restartIfIdle()
	// A refusal from before the file was asked for may predate the host's recovery.
	if o.asked.After(s.retry.queued) && o.failures >= s.req.Attempts && time.Since(cmp.Or(s.retry.busySince, o.began)) >= s.patience(class) {
		return turn{err: o.err}
	}
	// Urgent streams go first, and within a class those that have been refused least.
	place := 10*int(min(max(class, Urgent), Background)-Urgent) + min(s.retry.failures, 9)
	wait := time.Until(o.next) + time.Duration(place)*time.Millisecond
	if wait <= 0 {
		o.next = time.Now().Add(backoff.Attempt.Max) // in case this request is never answered
		return turn{round: o.round}
	}
	if o.changed == nil {
		o.changed = make(chan struct{})
	}
	return turn{changed: o.changed, wait: wait}
}

// patience is how long the stream goes on asking a busy host, even with its attempts spent. Someone
// is waiting for an Urgent or Normal stream, so they have none.
func (s *Stream) patience(class Class) time.Duration {
	if class < Bulk {
		return 0
	}
	return time.Duration(min(s.req.Attempts-1, 1<<20)) * patiencePerRetry
}

// awaitTurn waits until one of the stream's sources may be asked, makes it the current one, and
// starts an attempt on it.
func (s *Stream) awaitTurn() error {
	for {
		var soonest turn
		class := s.req.class()
		for i, src := range s.retry.sources {
			h := s.client.host(src.url)
			t := turn{err: ErrNoRanges}
			if !h.noRanges.get() || s.req.Length == 0 || s.wantsWholeFile(-1) {
				t = h.outage.takeTurn(s, class)
			}
			switch {
			case t.err == nil && t.changed == nil:
				s.retry.rotate(i)
				s.body = newBody(s, h, t.round)
				return nil
			case soonest.changed == nil, t.changed != nil && t.wait < soonest.wait:
				soonest = t
			}
		}
		if soonest.err != nil {
			return soonest.err
		}
		select {
		case <-soonest.changed:
		case <-time.After(min(soonest.wait, backoff.Attempt.Max)): // the class may have changed
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
}
