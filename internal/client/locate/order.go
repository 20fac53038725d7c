package locate

import (
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/transport"
)

// ticketsPerLock keeps a large prefetch from holding the queue's lock, which the
// game may want, for more than a fraction of a millisecond.
const ticketsPerLock = 1024

// An Order is the downloads of one caller, which have one priority and are
// cancelled together. It is safe for concurrent use, and never waits for I/O.
type Order struct {
	queue *download.Queue

	mu      sync.Mutex
	class   transport.Class
	tickets []*download.Ticket
	ended   bool
}

// NewOrder returns an empty order. Its owner must Cancel it, unless every download
// under it has finished.
func (s *Supply) NewOrder(class transport.Class) *Order { return &Order{queue: s.Queue, class: class} }

func (o *Order) add(tickets ...*download.Ticket) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return
	}
	for _, t := range tickets {
		t.Class = o.class
	}
	o.tickets = append(o.tickets, tickets...)
	o.queue.Add(tickets...)
}

// SetClass changes the priority of the order's downloads.
func (o *Order) SetClass(class transport.Class) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if class != o.class {
		o.class = class
		o.queue.SetClass(class, o.tickets...)
	}
}

// Cancel withdraws the order's downloads. Those that nobody else wants stop. It is
// not for the game's goroutine.
func (o *Order) Cancel() {
	o.mu.Lock()
	tickets := o.tickets
	o.tickets, o.ended = nil, true
	o.mu.Unlock()
	// The last go first, or each that left would make way for the next.
	slices.Reverse(tickets)
	for chunk := range slices.Chunk(tickets, ticketsPerLock) {
		if o.queue.Leave(chunk...); len(chunk) == ticketsPerLock {
			pace.Yield()
		}
	}
}

func (o *Order) cancelled() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ended
}
