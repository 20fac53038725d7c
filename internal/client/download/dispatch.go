package download

import (
	"container/list"
	"context"
	"runtime"
	"slices"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/transport"
)

const (
	defaultConnections = 16

	// A small request spends its time waiting for the round trip, and over HTTP/2 it
	// costs no connection. So by default smallPerSlot of them count as one.
	smallPerSlot = 8
	smallSize    = 64 << 10
)

// slots is the download pool's capacity, in units of one small request.
type slots struct {
	limits    [classes]int // what may be in use once a task of the class has started
	multiplex bool
	used      int
}

func newSlots(connections int) slots {
	s := slots{multiplex: connections <= 0}
	if s.multiplex {
		connections = defaultConnections
	}
	// Prefetches leave room, so that a load never waits for one of their large files.
	for i, n := range []int{connections + 1, connections, connections - connections/4, max(1, connections/2)} {
		s.limits[i] = n * smallPerSlot
	}
	return s
}

func (q *Queue) weightOf(size int64) int {
	if q.slots.multiplex && size <= smallSize && health.Of(q.host).Multiplexed() {
		return 1
	}
	return smallPerSlot
}

// dispatchAdded is dispatch for new requests. In a browser it first lets the current task
// end. Each fetch costs the page's one thread milliseconds, and a game's loads arrive one by
// one, so those of a whole level can then share a few ranges.
func (q *Queue) dispatchAdded() {
	if runtime.GOOS != "js" {
		q.dispatch()
		return
	}
	q.gathering = q.gathering || q.group.Go(func() {
		pace.EndTask()
		q.mu.Lock()
		defer q.mu.Unlock()
		q.gathering = false
		q.dispatch()
	})
}

// dispatch starts what may run, strictly by class.
func (q *Queue) dispatch() {
	if q.gathering {
		return
	}
	if q.paused {
		q.makeWay(transport.Background, len(q.tasks)*smallPerSlot)
	}
	for class := transport.Urgent; class <= transport.Background; class++ {
		waiting := q.waitingList(class)
		for waiting.Len() > 0 && (class != transport.Background || !q.paused) {
			t := waiting.Front().Value.(*transfer)
			over := q.slots.used - q.slots.limits[class-transport.Urgent]
			// The first test spares a search of the pack while the pool is plainly full.
			if over < 0 {
				members, size := q.collectRange(t)
				weight := q.weightOf(size)
				over += weight
				if over <= 0 {
					if !q.start(members, weight) {
						return
					}
					continue
				}
			}
			if class != transport.Background {
				q.makeWay(class, max(over, 1))
			}
			return
		}
	}
}

// makeWay stops the tasks that yield to a class, newest first, until that much weight is on
// its way out. Their objects go back into the queue, and resume later.
func (q *Queue) makeWay(class transport.Class, weight int) {
	for _, r := range q.tasks {
		if r.stopped {
			weight -= r.weight
		}
	}
	for _, r := range slices.Backward(q.tasks) {
		if weight > 0 && !r.stopped && r.yieldsTo(class) {
			r.stop()
			weight -= r.weight
		}
	}
}

func (q *Queue) start(members []*transfer, weight int) bool {
	newest := slices.MaxFunc(members, func(a, b *transfer) int { return a.queued.Compare(b.queued) })
	ctx, cancel := context.WithCancel(backoff.WithQueued(q.group.Context(), newest.queued))
	r := &task{members: members, unfinished: len(members), weight: weight, cancel: cancel, ended: make(chan struct{})}
	r.class.Store(int32(members[0].class))
	if !q.group.Go(func() { q.execute(ctx, r) }) {
		cancel()
		return false
	}
	for _, t := range members {
		q.dequeue(t, t.class)
		t.task = r
	}
	q.tasks = append(q.tasks, r)
	q.slots.used += weight
	q.runningCount.Add(int32(len(members)))
	return true
}

func (q *Queue) execute(ctx context.Context, r *task) {
	defer r.cancel()
	switch t := r.members[0]; {
	case len(r.members) > 1:
		q.executeRange(ctx, r)
	case t.work != nil:
		defer t.work(ctx)()
		q.finish(r, t, Result{})
	default:
		_ = q.executeOne(ctx, r, t) // its requests have the error
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range slices.Backward(r.members) {
		if t.task == r {
			q.detach(t, (*list.List).PushFront)
		}
	}
	q.tasks = slices.DeleteFunc(q.tasks, func(other *task) bool { return other == r })
	q.slots.used -= r.weight
	close(r.ended)
	q.dispatch()
}

func (q *Queue) executeOne(ctx context.Context, r *task, t *transfer) (err error) {
	d := &objectFetch{Queue: q, ctx: ctx, o: t.object, class: r.currentClass, progress: func(done, total int64) { q.report(t, done, total) }}
	d.fetch(func(result Result) {
		if err = result.Err; err == nil || ctx.Err() == nil {
			q.finish(r, t, result)
		}
	})
	return err
}

func (q *Queue) report(t *transfer, done, total int64) {
	q.mu.Lock()
	t.done, t.total = done, total
	requests := t.requests
	q.mu.Unlock()
	for _, request := range requests {
		if request.Progress != nil {
			request.Progress(done, total)
		}
	}
}

// finish answers a transfer's requests, unless it has left the task.
func (q *Queue) finish(r *task, t *transfer, result Result) {
	q.mu.Lock()
	var requests []*Request
	if t.task == r {
		// An urgent request makes a download give up early on a busy host. A prefetch that
		// wants the same object stays, and execute queues it again.
		early := isBusyHost(result.Err) && t.class < transport.Bulk
		var staying []*Request
		for _, request := range t.requests {
			if early && request.set.class >= transport.Bulk {
				staying = append(staying, request)
			} else {
				request.transfer, requests = nil, append(requests, request)
			}
		}
		t.requests = staying
		if staying == nil {
			q.detach(t, nil)
		} else {
			q.updateTransfer(t)
		}
	}
	q.mu.Unlock()
	for _, request := range requests {
		request.Done(result)
	}
}
