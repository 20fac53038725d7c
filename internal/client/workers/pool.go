// Package workers runs a loader's goroutines. A [Group] owns them, and a [Pool] bounds
// how many compute at once, so that the game keeps a core. A job is an ordinary goroutine
// that holds a [Slot] of the pool while it works.
//
// No code runs under this package's locks but its own, so they may be taken under any other.
package workers

import (
	"container/list"
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/base/pace"
)

// Levels is the number of priorities. Level 0 goes first.
const Levels = 4

// averaging is the time constant of the load that Spare reports: long enough to
// span many frames, short enough to follow a level load.
const averaging = 500 * time.Millisecond

// Level 0 is for repeating jobs, which could keep the pool for ever. Once they have worked for
// fairShareAfter in a row, a waiter of another level gets as much time, up to longestTurn.
const (
	fairShareAfter = 16 * time.Millisecond
	longestTurn    = 50 * time.Millisecond
)

// stuckAfter breaks a deadlock. A job that gave up its slot may hold a lock for which all
// running jobs wait. So if no slot is given out for this long, a job that is waiting to
// resume gets one beyond the pool's limit.
const stuckAfter = time.Second

// yieldEvery keeps a run of small jobs from holding up a game that shares their core.
const yieldEvery = 500 * time.Microsecond

// DefaultWorkers returns one less than the cores that Go may use, but at least one.
func DefaultWorkers() int { return max(1, runtime.GOMAXPROCS(0)-1) }

// A Pool hands out slots, most urgent first. It is safe for concurrent use.
type Pool struct {
	workers    int
	firstLevel atomic.Int32 // the level of the most urgent waiter, or Levels
	jobs       atomic.Int32 // waiting and running

	mu         sync.Mutex // guards the fields below, and those of each Slot
	busy       int
	waiting    [Levels]list.List // of *Slot
	load       float64           // the average of busy
	loadAt     time.Time
	given      int           // counts the slots given
	repeatTime time.Duration // how long level 0 has worked since another level last got a slot
	ending     bool          // a started job is ending, and its goroutine can run
	heir       *Slot         // this one
}

// NewPool returns a pool with that many slots.
func NewPool(workers int) *Pool {
	p := &Pool{workers: workers, loadAt: time.Now()}
	p.firstLevel.Store(Levels)
	return p
}

// Jobs returns how many jobs run or wait.
func (p *Pool) Jobs() int { return int(p.jobs.Load()) }

// Spare returns how many workers have been idle lately, on average.
func (p *Pool) Spare() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addBusy(0)
	return max(0, float64(p.workers)-p.load)
}

// addBusy brings the average up to date, and then adds n to busy.
func (p *Pool) addBusy(n int) {
	now := time.Now()
	kept := math.Exp(-float64(now.Sub(p.loadAt)) / float64(averaging))
	p.load, p.loadAt = p.load*kept+float64(p.busy)*(1-kept), now
	p.busy += n
}

// firstWaiting returns the most urgent level, from that one on, that has a waiter, or Levels.
func (p *Pool) firstWaiting(level int) int {
	for level < Levels && p.waiting[level].Len() == 0 {
		level++
	}
	return level
}

// grant gives free slots to waiters.
func (p *Pool) grant() {
	for p.busy < p.workers && p.firstWaiting(0) < Levels {
		level, turn := p.firstWaiting(0), time.Duration(0)
		if other := p.firstWaiting(1); level == 0 && other < Levels && p.repeatTime >= fairShareAfter {
			level, turn = other, min(p.repeatTime, longestTurn)
		}
		s := p.waiting[level].Remove(p.waiting[level].Front()).(*Slot)
		p.give(s, turn)
		switch {
		case !s.unstarted:
			s.granted <- struct{}{}
		case p.heir == nil && p.ending:
			p.heir = s
		case !s.group.Go(func() { p.work(s) }): // the job stays unstarted
			s.held = false
			p.addBusy(-1)
			p.jobs.Add(-1)
			continue
		}
		s.unstarted = false
	}
	p.firstLevel.Store(int32(p.firstWaiting(0)))
}

// give hands a slot to a job. The job does not yield it until turn has passed.
func (p *Pool) give(s *Slot, turn time.Duration) {
	p.addBusy(1)
	p.given++
	s.place, s.held, s.since, s.turn = nil, true, p.loadAt, turn
	if s.level.Load() > 0 {
		p.repeatTime = 0
	}
}

// A Slot is one job's claim on the pool. Raise and Withdraw may be called from any goroutine. The other
// methods must be called one at a time.
type Slot struct {
	pool    *Pool
	level   atomic.Int32
	granted chan struct{}
	place   *list.Element // while it waits
	held    bool
	since   time.Time     // when it was given
	turn    time.Duration // how long it need not yield

	// These are for a job that Start has queued.
	job       func()
	group     *Group
	unstarted bool
}

// NewSlot returns a slot that is not yet held.
func (p *Pool) NewSlot(level int) *Slot {
	s := &Slot{pool: p, granted: make(chan struct{}, 1)}
	s.level.Store(int32(level))
	return s
}

// Start queues a job, which needs no goroutine until it gets the slot. The slot is released when
// the job ends. If the group has stopped, the job may never run.
func (s *Slot) Start(group *Group, job func()) {
	p := s.pool
	p.jobs.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	s.job, s.group, s.unstarted, s.place = job, group, true, p.waiting[s.level.Load()].PushBack(s)
	p.grant()
}

// Withdraw takes back a job that has not started, and reports whether it has done so.
func (s *Slot) Withdraw() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	unstarted := s.unstarted
	if s.unstarted = false; unstarted {
		s.release()
	}
	return unstarted
}

// work runs a started job, and then any that inherit its slot. For a small job, a new goroutine
// would cost more than the job.
func (p *Pool) work(s *Slot) {
	defer func() {
		if s != nil { // the job has ended its goroutine
			s.Release()
		}
	}()
	for yielded := time.Now(); s != nil; {
		s.job()
		p.mu.Lock()
		p.ending = true
		s.release()
		s, p.heir, p.ending = p.heir, nil, false
		now := p.loadAt
		p.mu.Unlock()
		if now.Sub(yielded) > yieldEvery {
			yielded = now
			pace.Yield()
		}
	}
}

// Acquire waits for the job's turn.
func (s *Slot) Acquire(ctx context.Context) error { return s.acquire(ctx, false) }

// Resume is Acquire for a job that has begun. It goes before the others of its
// level, because it already holds memory.
func (s *Slot) Resume(ctx context.Context) error { return s.acquire(ctx, true) }

func (s *Slot) acquire(ctx context.Context, begun bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p := s.pool
	p.jobs.Add(1)
	p.mu.Lock()
	if p.busy < p.workers { // so nobody waits, and a repeating job allocates nothing
		p.give(s, 0)
		p.mu.Unlock()
		return nil
	}
	var check <-chan time.Time
	if queue := &p.waiting[s.level.Load()]; begun {
		s.place, check = queue.PushFront(s), time.Tick(stuckAfter)
	} else {
		s.place = queue.PushBack(s)
	}
	p.grant()
	given := p.given
	p.mu.Unlock()
	for {
		select {
		case <-s.granted:
			return nil
		case <-check:
			given = s.takeIfStuck(given)
		case <-ctx.Done():
			s.Release()
			return context.Cause(ctx)
		}
	}
}

// takeIfStuck grants the slot if Pool.given still equals given. It returns the new Pool.given.
func (s *Slot) takeIfStuck(given int) int {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.place != nil && p.given == given {
		p.waiting[s.level.Load()].Remove(s.place)
		p.give(s, stuckAfter)
		s.granted <- struct{}{}
		p.grant()
	}
	return p.given
}

// Release gives the slot up. It does nothing if the slot is neither held nor waited for.
func (s *Slot) Release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.release()
}

func (s *Slot) release() {
	p := s.pool
	switch {
	case s.place != nil:
		p.waiting[s.level.Load()].Remove(s.place)
		s.place = nil
	case s.held:
		s.held = false
		p.addBusy(-1)
		if s.level.Load() == 0 && p.firstWaiting(1) < Levels {
			p.repeatTime += p.loadAt.Sub(s.since)
		}
		select {
		case <-s.granted: // granted just as the context ended
		default:
		}
	default:
		return
	}
	p.jobs.Add(-1)
	p.grant()
}

// Yield lets a more urgent job run first, if one waits. It is cheap if none does.
func (s *Slot) Yield(ctx context.Context) error {
	if s.pool.firstLevel.Load() >= s.level.Load() || time.Since(s.since) < s.turn {
		return nil
	}
	s.Release()
	return s.Resume(ctx)
}

// Raise makes the job at least that urgent.
func (s *Slot) Raise(level int) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := s.level.Load(); int32(level) < old {
		s.level.Store(int32(level))
		if s.place != nil {
			s.place = p.waiting[level].PushBack(p.waiting[old].Remove(s.place))
			p.grant()
		}
	}
}

type releaseKey struct{}

// WithSlotRelease returns the context for a job's code. release gives up the job's slot
// until the function that it returns is called.
func WithSlotRelease(ctx context.Context, release func() (reacquire func())) context.Context {
	return context.WithValue(ctx, releaseKey{}, release)
}

// ReleaseSlot is for a call that is about to wait. If ctx is a job's, the job gives up its
// slot until reacquire is called, because what it waits for may need that slot.
func ReleaseSlot(ctx context.Context) (reacquire func()) {
	if release, ok := ctx.Value(releaseKey{}).(func() func()); ok {
		return release()
	}
	return func() {}
}
