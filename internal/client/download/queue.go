// Package download decides which downloads run. Requests for one object share a
// transfer, which has the highest priority among them and stops when the last one
// leaves. Waiting objects that lie together in a pack leave as one range.
package download

import (
	"container/list"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Ticket is one request's interest in an object.
type Ticket struct {
	Object *Object
	Class  transport.Class

	// Progress, if not nil, is called when the transfer starts, or by Add if it has, and
	// as bytes arrive.
	Progress func(done, total int64)

	// Done is called once, on a download's goroutine, unless the ticket has left. Neither
	// is called with the queue's lock held.
	Done func(Result)

	transfer *transfer // nil before Add, and once it has left or is done
	left     bool
}

// A transfer is one object that somebody wants.
type transfer struct {
	object  *Object
	tickets []*Ticket // replaced, never changed in place, so that a copy can be read unlocked
	class   transport.Class

	place  *list.Element // while it waits
	run    *run          // while it runs
	single bool          // its pack has failed it

	done, total int64
}

// A Queue is safe for concurrent use. Its lock is never held across I/O.
type Queue struct {
	fetcher *Fetcher
	group   *workers.Group
	slots   slots

	waitingCount, runningCount atomic.Int32

	mu        sync.Mutex
	transfers map[retention.ID]*transfer
	waiting   [classes]list.List // of *transfer
	packs     map[string]*pack
	runs      []*run
	noRanges  bool // the host ignores ranges
	paused    bool // no background transfer runs
}

const classes = int(transport.Background-transport.Urgent) + 1

// New returns a queue that runs at most that many transfers at once, and one more
// if it is urgent. Zero means a default that suits the host's protocol.
func New(client *transport.Client, s *retention.Stock, limits Limits, log *slog.Logger, g *workers.Group, connections int) *Queue {
	return &Queue{fetcher: newFetcher(client, s, limits, log), group: g, slots: newSlots(connections), transfers: map[retention.ID]*transfer{}, packs: map[string]*pack{}}
}

func (q *Queue) line(c transport.Class) *list.List { return &q.waiting[c-transport.Urgent] }

// Add enters tickets, in order. Those added together can share a range.
// If the group has stopped, they are never done.
func (q *Queue) Add(tickets ...*Ticket) {
	for _, report := range q.add(tickets) {
		report()
	}
}

// add returns a report for each ticket that has joined a running transfer.
func (q *Queue) add(tickets []*Ticket) (reports []func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, ticket := range tickets {
		if ticket.left {
			continue
		}
		t := q.transfers[ticket.Object.ID]
		if t == nil {
			t = &transfer{object: ticket.Object, class: ticket.Class, total: ticket.Object.WireSize()}
			q.transfers[ticket.Object.ID] = t
			q.enqueue(t, (*list.List).PushBack)
		}
		ticket.transfer, t.tickets = t, append(slices.Clip(t.tickets), ticket)
		if q.reconsider(t); t.run != nil && ticket.Progress != nil {
			done, total := t.done, t.total
			reports = append(reports, func() { ticket.Progress(done, total) })
		}
	}
	q.dispatch()
	return reports
}

// Leave withdraws tickets, also ones that are yet to be added.
func (q *Queue) Leave(tickets ...*Ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, ticket := range tickets {
		ticket.left = true
		if t := ticket.transfer; t != nil {
			ticket.transfer = nil
			t.tickets = slices.DeleteFunc(slices.Clone(t.tickets), func(other *Ticket) bool { return other == ticket })
			q.reconsider(t)
		}
	}
	q.dispatch()
}

// SetClass changes the priority of tickets.
func (q *Queue) SetClass(c transport.Class, tickets ...*Ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, ticket := range tickets {
		if ticket.Class = c; ticket.transfer != nil {
			q.reconsider(ticket.transfer)
		}
	}
	q.dispatch()
}

// IsRunning reports whether a ticket's transfer has a connection.
func (q *Queue) IsRunning(ticket *Ticket) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return ticket.transfer != nil && ticket.transfer.run != nil
}

// PauseBackground stops or resumes every background transfer.
func (q *Queue) PauseBackground(paused bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.paused = paused
	q.dispatch()
}

// reconsider brings a transfer into line with its tickets.
func (q *Queue) reconsider(t *transfer) {
	was := t.class
	t.class = transport.Background
	for _, ticket := range t.tickets {
		t.class = min(t.class, ticket.Class)
	}
	wanted, r := len(t.tickets) > 0, t.run
	switch {
	case r == nil && !wanted:
		q.dequeue(t, was)
		delete(q.transfers, t.object.ID)
	case r == nil:
		if t.class != was {
			t.place = q.line(t.class).PushBack(q.line(was).Remove(t.place))
		}
	case len(r.members) == 1:
		// It stays in the map until its goroutine has closed the draft.
		if r.class.Store(int32(t.class)); !wanted {
			r.stop()
		}
	case !wanted || t.class < r.currentClass():
		// An urgent object does not wait for its turn in a long range.
		q.detach(t, (*list.List).PushBack)
		if r.owed == 0 {
			r.stop()
		}
	}
}

func (q *Queue) enqueue(t *transfer, push func(*list.List, any) *list.Element) {
	t.place = push(q.line(t.class), t)
	q.waitingCount.Add(1)
	q.joinPack(t)
}

func (q *Queue) dequeue(t *transfer, class transport.Class) {
	q.line(class).Remove(t.place)
	t.place = nil
	q.waitingCount.Add(-1)
	q.leavePack(t)
}

// detach takes a transfer from its run, and queues it again if it is still wanted.
func (q *Queue) detach(t *transfer, push func(*list.List, any) *list.Element) {
	t.run.owed--
	t.run = nil
	q.runningCount.Add(-1)
	if len(t.tickets) > 0 {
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
	add := func(t *transfer) { all = append(all, Status{t.object.Name, t.class, t.run != nil, t.done, t.total}) }
	for _, r := range q.runs {
		for _, t := range r.members {
			if t.run == r && len(all) < limit {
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

// A run is one goroutine with one request in flight, for an object or a range.
type run struct {
	members []*transfer
	owed    int // members that are still this run's to finish
	weight  int
	class   atomic.Int32
	cancel  context.CancelFunc
	stopped bool
}

func (r *run) currentClass() transport.Class { return transport.Class(r.class.Load()) }

func (r *run) stop() {
	r.stopped = true
	r.cancel()
}
