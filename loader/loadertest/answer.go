package loadertest

import (
	"net/http"
	"time"
)

// An answer sends one response at the pace, and to the point, that its plan says.
type answer struct {
	plan
	origin       *Origin
	w            http.ResponseWriter
	entry        *Request
	gone, healed <-chan struct{}
}

// hangUp closes the connection without ending the response properly.
func hangUp() { panic(http.ErrAbortHandler) }

func (a *answer) beforeHeaders() {
	a.sleep(a.delay)
	if a.gate != nil && a.gate.after < 0 {
		a.passGate()
	}
	if a.silent {
		await(a, a.healed)
	}
	if a.drop {
		hangUp()
	}
}

func (a *answer) send(status int, body []byte) {
	size := int64(len(body))
	gateAt := int64(-1)
	if a.gate != nil && a.gate.after >= 0 {
		gateAt = min(a.gate.after, size-1)
		if size == 0 {
			a.passGate()
		}
	}
	a.origin.mu.Lock()
	a.entry.Status = status
	a.origin.mu.Unlock()
	a.w.WriteHeader(status)
	a.write(nil)

	const mostAtOnce = 64 << 10 // keeps the log's count close to what has left
	for sent := int64(0); sent < size; {
		if sent == gateAt {
			a.passGate()
		}
		if sent == a.stallAt {
			await(a, a.healed)
		}
		if sent == a.cutAt {
			hangUp()
		}
		next := min(sent+mostAtOnce, size)
		if a.piece > 0 {
			if sent > 0 && sent%a.piece == 0 {
				a.sleep(a.pause)
			}
			next = min(next, sent-sent%a.piece+a.piece)
		}
		for _, stop := range []int64{gateAt, a.stallAt, a.cutAt} {
			if stop > sent {
				next = min(next, stop)
			}
		}
		a.write(body[sent:next])
		sent = next
	}
	if a.endless {
		for zeros := make([]byte, mostAtOnce); ; {
			a.write(zeros)
		}
	}
}

// write counts first, so that a client never holds bytes that the log does not show.
func (a *answer) write(p []byte) {
	a.origin.mu.Lock()
	a.entry.BodyBytes += int64(len(p))
	a.origin.mu.Unlock()
	if _, err := a.w.Write(p); err != nil || http.NewResponseController(a.w).Flush() != nil {
		hangUp()
	}
}

func (a *answer) passGate() {
	a.gate.reached.fire()
	select {
	case <-a.gate.opened.done:
	case <-a.gone:
		a.gate.left.fire()
		hangUp()
	}
}

// await waits for an event, and hangs up if the client leaves first.
func await[T any](a *answer, event <-chan T) {
	select {
	case <-event:
	case <-a.gone:
		hangUp()
	}
}

func (a *answer) sleep(d time.Duration) {
	if d > 0 {
		await(a, time.After(d))
	}
}
