package shaper

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/client/workers"
)

const (
	// maxPacket is the turn that a connection gets on the wire: 1.3 ms at 100 Mbit/s.
	maxPacket = 16 << 10

	minQueue       = 4 * maxPacket
	unlimitedQueue = 16 << 20
)

// A wire is one direction of the link, shared by all connections.
type wire struct {
	link      Link
	delivered atomic.Int64

	mu   sync.Mutex
	free time.Time // when the last packet booked will have been sent
}

type packet struct {
	data []byte // nil marks the end
	at   time.Time
}

// book returns when a packet that was ready at the given time will have been sent. It reckons from
// that time and not from now, so that a timer that fires late costs no bandwidth.
func (w *wire) book(n int, ready time.Time) time.Time {
	if w.link.BitsPerSecond == 0 {
		return ready
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.free = later(w.free, ready).Add(time.Duration(int64(n) * 8 * int64(time.Second) / w.link.BitsPerSecond))
	return w.free
}

func (w *wire) queueSize() int64 {
	if w.link.BitsPerSecond == 0 {
		return unlimitedQueue
	}
	return max(int64(float64(w.link.BitsPerSecond)/8*w.link.RTT.Seconds()), minQueue)
}

// carry moves one direction of one connection through three stages: the queue, the wire, and the
// flight. A connection books one packet at a time, so busy ones take turns.
func (w *wire) carry(ctx context.Context, cut func(), from, to *net.TCPConn, opens time.Time) {
	const packets = 1024 // the semaphores are the real bound, except on a flood of tiny writes
	queued, flying := make(chan packet, packets), make(chan packet, packets)
	queueRoom, flightRoom := semaphore.NewWeighted(w.queueSize()), semaphore.NewWeighted(w.queueSize())
	var stages sync.WaitGroup
	defer stages.Wait()

	stages.Go(func() {
		defer close(queued)
		buffer := make([]byte, maxPacket)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				send(ctx, queued, packet{at: later(time.Now(), opens)})
				return
			}
			if queueRoom.Acquire(ctx, int64(n)) != nil || !send(ctx, queued, packet{bytes.Clone(buffer[:n]), later(time.Now(), opens)}) {
				return
			}
		}
	})
	stages.Go(func() {
		defer close(flying)
		for p := range queued {
			n := int64(len(p.data))
			if !flightRoom.TryAcquire(n) { // the receiver is not reading, and that time is lost
				if flightRoom.Acquire(ctx, n) != nil {
					return
				}
				p.at = later(p.at, time.Now())
			}
			if !sleepUntil(ctx, p.at) { // booking ahead would keep others off an idle wire
				return
			}
			sent := w.book(len(p.data), p.at)
			if !send(ctx, flying, packet{p.data, sent.Add(w.link.RTT / 2)}) || !sleepUntil(ctx, sent) {
				return
			}
			queueRoom.Release(n)
		}
	})
	for p := range flying {
		if !sleepUntil(ctx, p.at) {
			return
		}
		if p.data == nil {
			_ = to.CloseWrite()
			return
		}
		w.delivered.Add(int64(len(p.data))) // first, so that a receiver never holds uncounted bytes
		if _, err := to.Write(p.data); err != nil {
			cut()
			return
		}
		flightRoom.Release(int64(len(p.data)))
	}
}

func send(ctx context.Context, to chan<- packet, p packet) bool {
	select {
	case to <- p:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleepUntil(ctx context.Context, t time.Time) bool {
	wait := time.Until(t)
	return wait <= 0 || workers.Sleep(ctx, wait, nil)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
