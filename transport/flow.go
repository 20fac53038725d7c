package transport

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// recheck is how often a waiting stream looks at its class, the limit or a busy host. Classes are read
	// through a function, so there is nothing to be woken by.
	recheck = 10 * time.Millisecond

	// yieldWindow is how long a stream that receives nothing holds less urgent ones back.
	yieldWindow = 500 * time.Millisecond

	// burstsPerSecond cuts a second's allowance into reads, so that progress is smooth.
	burstsPerSecond = 20
)

// flow shares the link among a client's streams.
type flow struct {
	limiter atomic.Pointer[rate.Limiter] // nil if there is no limit; replaced, never changed
	classes [Background - Urgent + 1]demand
}

// A demand is the streams of one class.
type demand struct {
	open atomic.Int32
	last atomic.Int64 // clock when one last asked for or received bytes
}

func (f *flow) demand(c Class) *demand { return &f.classes[min(max(c, Urgent), Background)-Urgent] }

func (d *demand) isActive() bool { return d.open.Load() > 0 && d.isRecent() }

func (d *demand) isRecent() bool {
	last := d.last.Load()
	return last != 0 && clock()-last < int64(yieldWindow)
}

// mustYield reports whether streams of a class must wait for more urgent ones. Under a
// limit, which urgent ones do not draw on, each class gets only what the others leave.
func (f *flow) mustYield(c Class, limited bool) bool {
	switch {
	case c >= Background:
		return f.demand(Urgent).isActive() || f.demand(Normal).isActive() || limited && f.demand(Bulk).isActive()
	case c == Bulk:
		return limited && f.demand(Normal).isActive()
	}
	return false
}

func (f *flow) setRate(bytesPerSecond int64) {
	if bytesPerSecond <= 0 {
		f.limiter.Store(nil)
		return
	}
	// A game may set the same limit on every tick, and a new limiter would forgive all debts.
	if old := f.limiter.Load(); old == nil || old.Limit() != rate.Limit(bytesPerSecond) {
		burst := int(min(max(bytesPerSecond/burstsPerSecond, 1), math.MaxInt32))
		limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), burst)
		limiter.AllowN(time.Now(), burst)
		f.limiter.Store(limiter)
	}
}

// wait blocks until s has paid for the bytes that it last read and may go on. It returns the most
// that the next read may take. Paying afterwards charges exactly what arrived.
func (f *flow) wait(ctx context.Context, s *Stream, owed int) (int, error) {
	var (
		booked *rate.Limiter
		due    time.Time
	)
	for {
		class, limiter := s.class(), f.limiter.Load()
		if class <= Urgent {
			return math.MaxInt, nil
		}
		most, pause := math.MaxInt, time.Duration(0)
		if limiter != nil {
			most = limiter.Burst()
			if now := time.Now(); limiter != booked && owed > 0 {
				booked, due = limiter, now.Add(limiter.ReserveN(now, min(owed, most)).DelayFrom(now))
			}
			pause = min(time.Until(due), recheck)
		}
		if f.mustYield(class, limiter != nil) {
			pause = recheck
		}
		if pause <= 0 {
			return most, nil
		}
		if err := sleep(ctx, pause); err != nil {
			return 0, err
		}
	}
}
