// Package download moves objects from a host into the cache.
//
// The [Queue] decides which downloads run. Requests for one object share a transfer, which
// has the highest priority among them and stops when the last one is removed. A [Plan] lists the
// ways in which an object can arrive, and a transfer tries them in order. Waiting objects that lie
// together in a pack are asked for as one range. The chunks of a large object come from a
// chunkSource, which a [Stream] and a download of the whole object share.
//
// # Locks
//
// chunkSource.mu is taken before Queue.mu and chunkMap.mu. None of them is held across I/O, so the
// game's goroutine may take them.
package download

import (
	"container/list"
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A transfer is one object that somebody wants, or one piece of other work.
type transfer struct {
	object   *Object
	work     func(context.Context) func()
	way      Way        // by which it is expected
	requests []*Request // replaced, never changed in place, so that a copy can be read unlocked
	class    transport.Class
	queued   time.Time // when its newest request was added

	place *list.Element // while it waits
	task  *task         // while it runs

	done, total int64
}

// A Queue runs downloads in order of priority. It is safe for concurrent use.
type Queue struct {
	fetcher

	waitingCount, runningCount atomic.Int32

	mu        sync.Mutex // guards the fields below, and every request, set, transfer and task
	slots     slots
	transfers map[retention.ID]*transfer
	waiting   [classes]list.List            // of *transfer
	packs     map[File][]*transfer          // those that wait, in order of offset
	sources   map[retention.ID]*chunkSource // of the objects that have a stream
	tasks     []*task
	paused    bool // no background transfer runs
	gathering bool // see dispatchAdded
}

const classes = int(transport.Background-transport.Urgent) + 1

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

// A Host is where downloads come from: a [transport.Client], or something that embeds one.
type Host interface {
	Open(context.Context, transport.Request) (*transport.Stream, error)
	Stats() transport.Stats
	Close()
}

// NewQueue returns an empty queue.
func NewQueue(o Options) *Queue {
	q := &Queue{
		fetcher: fetcher{
			host: o.Host, cache: o.Cache, group: o.Group, log: o.Log, quota: o.Quota, maxUnsized: maxUnsizedOnDisk, mirrors: o.Mirrors,
			cores: semaphore.NewWeighted(int64(o.Cores)), windows: semaphore.NewWeighted(2),
		},
		slots: newSlots(o.Connections), transfers: map[retention.ID]*transfer{}, packs: map[File][]*transfer{}, sources: map[retention.ID]*chunkSource{},
	}
	if o.Volatile {
		q.maxUnsized = maxUnsizedInMemory
	}
	return q
}

func (q *Queue) waitingList(c transport.Class) *list.List { return &q.waiting[c-transport.Urgent] }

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
		t.class = min(t.class, request.set.class)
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
	q.setWaitingInPack(t, true)
	if t.work == nil {
		q.transfers[t.object.ID] = t
	}
}

func (q *Queue) dequeue(t *transfer, class transport.Class) {
	q.waitingList(class).Remove(t.place)
	t.place = nil
	q.waitingCount.Add(-1)
	q.setWaitingInPack(t, false)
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

// owns reports whether a transfer is still a task's to finish.
func (q *Queue) owns(r *task, t *transfer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return t.task == r
}

// Depth returns how many objects wait and how many are on their way. It does not lock.
func (q *Queue) Depth() (waiting, running int) {
	return int(q.waitingCount.Load()), int(q.runningCount.Load())
}

// Received returns how many bytes have arrived from the hosts in all.
func (q *Queue) Received() int64 { return q.host.Stats().Bytes }

// Backlog returns how many bytes have yet to arrive, leaving out background transfers. If some
// transfer is waiting for a connection, the result is as large as can be.
func (q *Queue) Backlog() (bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if int(q.waitingCount.Load()) > q.waitingList(transport.Background).Len() {
		return math.MaxInt64
	}
	for _, r := range q.tasks {
		for _, t := range r.members {
			if t.task == r && t.class < transport.Background {
				bytes += max(t.total-t.done, 0)
			}
		}
	}
	return bytes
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
	ended      chan struct{}
}

func (r *task) currentClass() transport.Class { return transport.Class(r.class.Load()) }

// yieldsTo reports whether the task gives its connection up to a transfer of a class.
func (r *task) yieldsTo(class transport.Class) bool {
	return r.currentClass() == transport.Background || class < transport.Bulk && !slices.ContainsFunc(r.members, func(t *transfer) bool {
		return t.task == r && slices.ContainsFunc(t.requests, func(request *Request) bool { return !request.set.guesses })
	})
}

func (r *task) stop() {
	r.stopped = true
	r.cancel()
}
