// Package download moves objects from a host into the cache.
//
// The [Queue] decides which downloads run. Requests for one object share a transfer, which
// has the highest priority among them and stops when the last one is removed. Waiting objects
// that lie together in a pack are asked for as one range. The fetcher then brings each
// object: whole, compressed, as a patch, from that range, or from the chunks that are local
// and ranges of the others. A [Stream] brings the chunks of one object as they are read.
//
// # Locks
//
// RequestSet.mu is taken before Queue.mu. Neither is held across I/O, so the game's
// goroutine may take them. A stream's locks are its own, and are described in its fields.
package download

import (
	"container/list"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Request is one caller's wish for an object. It is made through a [RequestSet].
type Request struct {
	Object *Object

	// Progress, if not nil, is called when the transfer starts, or at once if it has, and
	// as bytes arrive.
	Progress func(done, total int64)

	// Done is called once, on a download's goroutine, unless the request was removed.
	// Neither function is called with the queue's lock held.
	Done func(Result)

	// These are guarded by Queue.mu.
	class    transport.Class
	transfer *transfer // nil before it is added, and once it is removed or done
	removed  bool
}

// A transfer is one object that somebody wants.
type transfer struct {
	object   *Object
	requests []*Request // replaced, never changed in place, so that a copy can be read unlocked
	class    transport.Class
	queued   time.Time // when its newest request was added

	place    *list.Element // while it waits
	task     *task         // while it runs
	skipPack bool          // a range did not bring it, so it is asked for by itself

	done, total int64
}

// A Queue runs downloads in order of priority. It is safe for concurrent use.
type Queue struct {
	fetcher *fetcher
	group   *workers.Group

	waitingCount, runningCount atomic.Int32

	mu        sync.Mutex // guards the fields below, and every request, transfer and task
	slots     slots
	transfers map[retention.ID]*transfer
	waiting   [classes]list.List // of *transfer
	packs     map[string]*pack
	tasks     []*task
	noRanges  bool // the host ignores ranges
	paused    bool // no background transfer runs
	gathering bool // see dispatchAdded
}

const classes = int(transport.Background-transport.Urgent) + 1

// A Host is where downloads come from. A [transport.Client] is one.
type Host interface {
	Open(context.Context, transport.Request) (*transport.Stream, error)
	Close()
}

// Options configures a [Queue].
type Options struct {
	Host  Host
	Cache *retention.Cache
	Group *workers.Group
	Log   *slog.Logger

	// Connections bounds the transfers that run at once; an urgent one gets one more.
	// Zero means a default that suits the host's protocol.
	Connections int

	Quota    int64 // of the cache, or 0
	Cores    int   // how many may hash or decompress at once
	Mirrors  int   // how many the host has
	Volatile bool  // the cache is in memory
}

// NewQueue returns an empty queue.
func NewQueue(o Options) *Queue {
	return &Queue{
		fetcher: newFetcher(o), group: o.Group, slots: newSlots(o.Connections),
		transfers: map[retention.ID]*transfer{}, packs: map[string]*pack{},
	}
}

func (q *Queue) waitingList(c transport.Class) *list.List { return &q.waiting[c-transport.Urgent] }

// add queues requests, in order. For each one that joins a running transfer, it returns
// a call of its Progress, which the caller makes once the lock is released.
func (q *Queue) add(class transport.Class, requests []*Request) (reports []func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for _, request := range requests {
		if request.removed {
			continue
		}
		request.class = class
		t := q.transfers[request.Object.ID]
		if t == nil {
			t = &transfer{object: request.Object, class: request.class, total: request.Object.WireSize()}
			q.transfers[request.Object.ID] = t
			q.enqueue(t, (*list.List).PushBack)
		}
		t.queued = now
		request.transfer, t.requests = t, append(slices.Clip(t.requests), request)
		q.updateTransfer(t)
		if t.task != nil && request.Progress != nil {
			done, total := t.done, t.total
			reports = append(reports, func() { request.Progress(done, total) })
		}
	}
	q.dispatchAdded()
	return reports
}

// remove withdraws requests, also ones that are yet to be added.
func (q *Queue) remove(requests ...*Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, request := range requests {
		request.removed = true
		if t := request.transfer; t != nil {
			request.transfer = nil
			t.requests = slices.DeleteFunc(slices.Clone(t.requests), func(other *Request) bool { return other == request })
			q.updateTransfer(t)
		}
	}
	q.dispatch()
}

// setClass changes the priority of requests.
func (q *Queue) setClass(c transport.Class, requests ...*Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, request := range requests {
		request.class = c
		if request.transfer != nil {
			q.updateTransfer(request.transfer)
		}
	}
	q.dispatch()
}

// isRunning reports whether a request's transfer has a connection.
func (q *Queue) isRunning(request *Request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return request.transfer != nil && request.transfer.task != nil
}

// PauseBackground stops or resumes every background transfer.
func (q *Queue) PauseBackground(paused bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.paused = paused
	q.dispatch()
}

// updateTransfer gives a transfer the highest priority of its requests, or stops it if it has none.
func (q *Queue) updateTransfer(t *transfer) {
	was := t.class
	t.class = transport.Background
	for _, request := range t.requests {
		t.class = min(t.class, request.class)
	}
	wanted, r := len(t.requests) > 0, t.task
	switch {
	case r == nil && !wanted:
		q.dequeue(t, was)
		delete(q.transfers, t.object.ID)
	case r == nil:
		if t.class != was {
			t.place = q.waitingList(t.class).PushBack(q.waitingList(was).Remove(t.place))
		}
	case len(r.members) == 1:
		// It stays in the map until its goroutine has closed the draft.
		r.class.Store(int32(t.class))
		if !wanted {
			r.stop()
		}
	case !wanted || t.class < r.currentClass():
		// An urgent object does not wait for its turn in a long range.
		q.detach(t, (*list.List).PushBack)
		if r.unfinished == 0 {
			r.stop()
		}
	}
}

func (q *Queue) enqueue(t *transfer, push func(*list.List, any) *list.Element) {
	t.place = push(q.waitingList(t.class), t)
	q.waitingCount.Add(1)
	q.joinPack(t)
}

func (q *Queue) dequeue(t *transfer, class transport.Class) {
	q.waitingList(class).Remove(t.place)
	t.place = nil
	q.waitingCount.Add(-1)
	q.leavePack(t)
}

// detach takes a transfer from its task, and queues it again if it is still wanted.
func (q *Queue) detach(t *transfer, push func(*list.List, any) *list.Element) {
	t.task.unfinished--
	t.task = nil
	q.runningCount.Add(-1)
	if len(t.requests) > 0 {
		q.enqueue(t, push)
	} else {
		delete(q.transfers, t.object.ID)
	}
}

// Depth returns how many objects wait and how many are on their way. It does not lock.
func (q *Queue) Depth() (waiting, running int) {
	return int(q.waitingCount.Load()), int(q.runningCount.Load())
}

// A Status describes one transfer.
type Status struct {
	Name        string
	Class       transport.Class
	Running     bool
	Done, Total int64
}

// List describes up to limit transfers: the running ones, then the others in order.
func (q *Queue) List(limit int) []Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	var all []Status
	add := func(t *transfer) { all = append(all, Status{t.object.Name, t.class, t.task != nil, t.done, t.total}) }
	for _, r := range q.tasks {
		for _, t := range r.members {
			if t.task == r && len(all) < limit {
				add(t)
			}
		}
	}
	for i := range q.waiting {
		for e := q.waiting[i].Front(); e != nil && len(all) < limit; e = e.Next() {
			add(e.Value.(*transfer))
		}
	}
	return all
}

// A task is one goroutine with one request in flight, for an object or a range.
type task struct {
	members    []*transfer
	unfinished int // members that are still this task's to finish
	weight     int
	class      atomic.Int32
	cancel     context.CancelFunc
	stopped    bool
}

func (r *task) currentClass() transport.Class { return transport.Class(r.class.Load()) }

func (r *task) stop() {
	r.stopped = true
	r.cancel()
}
