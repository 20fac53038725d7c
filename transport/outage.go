package transport

import (
	"cmp"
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
	mu       sync.Mutex    // guards the fields below; no other lock is taken under it
	files    []refusedFile // at most filesInAnOutage; none if the host is well
	err      error
	failures int       // in a row. Requests that were on their way together count as one
	began    time.Time // the run
	asked    time.Time // when the last request that counts was sent
	counted  time.Time // and when it was answered. What was sent before that is old news
	next     time.Time // when another may be sent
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
	if !b.sent.Before(o.counted) || o.failures == 0 {
		o.failures++
		o.err, o.asked, o.counted, o.next = f.err, b.sent, time.Now(), time.Now().Add(backoff.Attempt.Wait(o.failures))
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
	if o.files != nil && !b.sent.Before(o.counted) {
		o.files, o.next = nil, time.Time{}
	}
}

// restartIfIdle counts an outage anew if nobody has asked for a while, so that the next streams get
// their full patience. They still go one at a time. It needs o.mu.
func (o *outage) restartIfIdle() {
	if time.Since(o.next) > stateLasts {
		o.failures, o.began = 0, time.Now()
	}
}

// takeTurn reports whether a stream may send a request now, or fails if it has waited long enough.
func (o *outage) takeTurn(s *Stream, class Class) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.files) < filesInAnOutage {
		return true, nil
	}
	o.restartIfIdle()
	// A refusal from before the file was asked for may predate the host's recovery.
	if o.asked.After(s.retry.queued) && o.failures >= s.req.Attempts && time.Since(cmp.Or(s.retry.busySince, o.began)) >= s.patience(class) {
		return false, o.err
	}
	// Urgent streams go first, and within a class those that have not been refused yet.
	place := 2*int(min(max(class, Urgent), Background)-Urgent) + min(s.retry.failures, 1)
	if time.Since(o.next) < time.Duration(place)*recheck {
		return false, nil
	}
	o.next = time.Now().Add(backoff.Attempt.Max) // in case this request is never answered
	return true, nil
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
		var refusal error
		waits := false
		for i, src := range s.retry.sources {
			h, now, err := s.client.host(src.url), false, ErrNoRanges
			if !h.noRanges.get() || s.req.Length == 0 || s.wantsWholeFile(-1) {
				now, err = h.outage.takeTurn(s, s.req.class())
			}
			if now {
				s.retry.rotate(i)
				s.body = newBody(s, h)
				return nil
			}
			refusal, waits = err, waits || err == nil
		}
		if !waits {
			return refusal
		}
		if err := sleep(s.ctx, recheck); err != nil {
			return err
		}
	}
}
