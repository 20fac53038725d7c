package readahead

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// A run is the reads that follow each other closely, and the guesses that are made for them.
type run struct {
	Options
	view     *view.View
	began    time.Time
	requests *download.RequestSet
	ctx      context.Context
	end      context.CancelFunc
	wake     chan struct{}

	mu sync.Mutex // guards the fields below; never held across I/O
	window
	seen      map[string]bool         // the concepts that need no guess
	guesses   map[cache.Digest]*guess // that have not been read
	unread    int64                   // their size
	exhausted bool                    // no neighbour was worth a guess
	full      bool                    // the quota has no room for more
	waiting   int                     // reads that have missed, and not ended
	ended     int                     // those that have, and that no later one has followed
	asked     int64                   // the size of one that is too new for the queue to know
	lastRead  time.Time
	trip      time.Duration // the quickest miss, which is about a round trip
}

// A guess is an object that is fetched ahead.
type guess struct {
	request *download.Request
	size    int64 // from costOf
	room    *retention.Reservation
	release func()       // ends the run's use of the room
	users   atomic.Int32 // of the room: the run, and a transfer, which may outlast that
	ended   chan struct{}
}

// borrow lets a transfer use the guess's room, so that it never waits for any.
func (g *guess) borrow() (giveBack func()) {
	for n := g.users.Load(); n > 0; n = g.users.Load() {
		if g.users.CompareAndSwap(n, n+1) {
			return g.giveBack
		}
	}
	return nil
}

func (g *guess) giveBack() {
	if g.users.Add(-1) == 0 {
		g.room.Release()
	}
}

// takeGuess counts a read of an object that was foreseen, and returns nil for any other. The lock is held.
func (r *run) takeGuess(concept string, d cache.Digest) *guess {
	g := r.guesses[d]
	if g != nil {
		delete(r.guesses, d)
		r.unread, r.lastRead = r.unread-g.size, time.Now()
		r.noteRead(concept, g.size)
	}
	return g
}

func (r *run) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// keepAhead is the run's goroutine.
func (r *run) keepAhead() {
	var made []*guess
	defer func() {
		r.end()
		r.requests.Cancel()
		for _, g := range made {
			g.release()
		}
	}()
	measured, received := time.Now(), r.Queue.Received()
	for step := runGap; workers.Sleep(r.ctx, step, r.wake); {
		r.mu.Lock()
		if passed := time.Since(measured); r.trip > 0 && passed >= r.trip {
			now := r.Queue.Received()
			r.noteLink(int64(float64(now-received) * float64(r.trip) / float64(passed)))
			measured, received = time.Now(), now
		}
		over := r.waiting == 0 && time.Since(r.lastRead) >= runGap
		open := r.size - r.unread
		if step = runGap; r.size > 0 {
			step = max(r.trip, minTrip) / stepsPerTrip
		}
		flight, asked, exhausted := r.flight, r.asked, r.exhausted || r.full
		r.asked = 0
		r.mu.Unlock()
		if over {
			return
		}
		// Waiting for a fair share of the flight to be free keeps the requests few.
		if free := flight - max(r.Queue.Backlog(), asked); !exhausted && open > 0 && free >= flight/stepsPerTrip {
			made = append(made, r.guess(free, open)...)
		}
	}
}

// guess requests the neighbours of the last read, until they take up free bytes. They never take up more than open.
func (r *run) guess(free, open int64) (made []*guess) {
	r.mu.Lock()
	last, reach := r.last, r.reach
	r.exhausted = true // unless a read or the search below says otherwise
	r.mu.Unlock()
	var requests []*download.Request
	var scanned view.Pacer
	more := false
	visitNeighbours(r.view.Concepts, last, reach, func(concept string) bool {
		scanned.Step()
		r.mu.Lock()
		seen := r.seen[concept]
		r.mu.Unlock()
		if seen {
			return scanned < maxScan
		}
		var wire, size int64
		o := r.Describe(r.view, concept)
		if o != nil {
			wire = r.Queue.Plan(o).Expected().Size
			size = costOf(wire, o.Size)
		}
		r.mu.Lock()
		wanted := o != nil && !r.seen[concept] && r.guesses[cache.Digest(o.ID.Key)] == nil
		suits := r.suits(concept, size)
		r.seen[concept] = !wanted || suits && size <= open
		if more = wanted && suits && size > open; !wanted || !suits || more {
			r.mu.Unlock()
			return !more && scanned < maxScan
		}
		g := r.newGuess(o, size)
		r.mu.Unlock()
		if !g.room.TakeFree(o.Size, r.began) {
			r.noteFull(cache.Digest(o.ID.Key))
			return false
		}
		made, requests, free, open = append(made, g), append(requests, g.request), free-wire, open-size
		more = free <= 0
		return !more
	})
	if more {
		r.mu.Lock()
		r.exhausted = false
		r.mu.Unlock()
	}
	if r.ctx.Err() == nil {
		r.requests.Add(requests...)
	}
	return made
}

// noteFull takes back a guess that has no room. The run goes on without guessing, since the next
// one would evict this one's guesses for its own.
func (r *run) noteFull(d cache.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.guesses, d)
	r.full = true
}

// newGuess needs the lock.
func (r *run) newGuess(o *download.Object, size int64) *guess {
	d, g := cache.Digest(o.ID.Key), &guess{size: size, room: r.Cache.NewReservation(r.Quota), ended: make(chan struct{})}
	g.users.Store(1)
	g.release, o.Borrow = sync.OnceFunc(g.giveBack), g.borrow
	g.request = &download.Request{Object: o, Done: func(result download.Result) {
		r.mu.Lock()
		unread := r.guesses[d] == g
		r.mu.Unlock()
		if result.Err != nil {
			r.end()
		} else if unread {
			_ = g.room.NoteReadAhead(d) // without the note, it is evicted in its turn
		}
		g.release()
		close(g.ended)
	}}
	r.guesses[d], r.unread = g, r.unread+size
	return g
}
