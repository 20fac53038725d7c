package loader

import (
	"context"
	"sync"

	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/transport"
)

// An Option adjusts one request: a [Priority], [LatestOnly], [Stream] or [WaitForNetwork].
type Option interface{ apply(request) request }

type request struct {
	priority       Priority
	slot           LatestOnly
	waitForNetwork bool
	stream         bool
}

func newRequest(byDefault Priority, options []Option) request {
	r := request{priority: byDefault}
	for _, o := range options {
		r = o.apply(r)
	}
	return r
}

// Stream makes [Loader.Open] return, and [Load] start its decoder, without waiting for the
// content. Each read then waits only for its own bytes, which are verified first. Sequential
// reads fetch ahead, and what has been read stays cached. A read of what is missing fails with
// [ErrOffline] while there is no network, and works later. Other calls ignore the option.
// If a newer release may have replaced the file, Open gives the host up to 2 s to say that it is gone.
//
// It takes a file of more than 1 MiB in a built release, and a host that serves ranges.
// Otherwise the content is downloaded whole before any of it is read.
var Stream Option = stream{}

type stream struct{}

func (stream) apply(r request) request {
	r.stream = true
	return r
}

// WaitForNetwork makes [Loader.Prefetch] and [Loader.Keep] outlast an outage of any length. If
// there is no network, the host is in trouble or a captive portal answers, the prefetch waits,
// with [Progress.Waiting] set, and goes on by itself. Other calls ignore the option.
var WaitForNetwork Option = waitForNetwork{}

type waitForNetwork struct{}

func (waitForNetwork) apply(r request) request {
	r.waitForNetwork = true
	return r
}

// A Priority orders downloads, decoding and delivery. Requests for the same object
// share one download, which has the highest priority among them.
type Priority int

const (
	// Urgent is for what the screen needs now. It has a connection reserved, ignores
	// the bandwidth limit, and background downloads yield the link to it. It is the
	// default for the calls that block.
	Urgent Priority = iota - 1

	// Normal is the default for [Load] and [Loader.Prefetch]. Loads go before prefetches.
	Normal

	// Background uses what the others leave, gives its connections up to them, and can
	// be paused with [Loader.PauseBackground].
	Background
)

func (p Priority) apply(r request) request {
	r.priority = p
	return r
}

// String returns the priority's name in lower case.
func (p Priority) String() string {
	return [...]string{"urgent", "normal", "background"}[min(max(p, Urgent), Background)+1]
}

func (p Priority) class() transport.Class {
	switch {
	case p <= Urgent:
		return transport.Urgent
	case p == Normal:
		return transport.Normal
	}
	return transport.Background
}

// LatestOnly puts a request into the slot of that name, and ends the slot's previous
// request with [ErrSuperseded] if that is still waiting, and is not a handle that was also
// loaded with no slot. It suits a shop preview that
// the player flicks through:
//
//	loader.Load(shop, item, decoder, loader.LatestOnly("preview"))
type LatestOnly string

func (s LatestOnly) apply(r request) request {
	r.slot = s
	return r
}

// latest holds each slot's request.
type latest struct {
	mu    sync.Mutex // guards slots; taken before the lock of package handles
	slots map[LatestOnly]*occupant
}

// An occupant is either a handle's entry or a call that can be cancelled.
type occupant struct {
	entry  *handles.Entry
	cancel context.CancelCauseFunc
}

// claim supersedes the occupant of a slot, unless that is the same entry.
func (l *latest) claim(slot LatestOnly, entry *handles.Entry, cancel context.CancelCauseFunc) (mine *occupant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch old := l.slots[slot]; {
	case old == nil:
	case old.entry == nil:
		old.cancel(ErrSuperseded)
	case old.entry == entry:
		return old
	default:
		old.entry.Supersede(ErrSuperseded)
	}
	if l.slots == nil {
		l.slots = map[LatestOnly]*occupant{}
	}
	mine = &occupant{entry, cancel}
	l.slots[slot] = mine
	return mine
}

// enter returns a context that ends when another request takes the slot.
func (l *latest) enter(ctx context.Context, slot LatestOnly) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	mine := l.claim(slot, nil, cancel)
	return ctx, func() {
		cancel(nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.slots[slot] == mine {
			delete(l.slots, slot)
		}
	}
}
