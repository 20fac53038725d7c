package lease

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// locks is a Locker that the tables of several processes share.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	*locks
	name    string
	active  time.Time
	touched bool
}

func (l *locks) TryLock(name string) (Lock, Holder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if other := l.held[name]; other != nil {
		return nil, Holder{time.Since(other.active), other.touched}, nil
	}
	l.held[name] = &lock{locks: l, name: name, active: time.Now()}
	return l.held[name], Holder{}, nil
}

func (*locks) Alone() bool          { return false }
func (*locks) Refresh()             {}
func (*locks) AfterCommit(f func()) { f() }

func (l *lock) Touch(progressed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active, l.touched = time.Now(), progressed
}

func (l *lock) Remove() {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, l.name)
}

func TestHowManyOfTwentyProcessesDownload(t *testing.T) {
	move := func(l *Lease, d time.Duration) {
		for range d / time.Second {
			l.Progress()
			time.Sleep(time.Second)
		}
	}
	for name, c := range map[string]struct {
		download  func(n int32, l *Lease) (arrived bool)
		downloads int32
		within    time.Duration // the last download starts
	}{
		"a slow download": {func(_ int32, l *Lease) bool { move(l, time.Minute); return true }, 1, 0},
		"a holder that is cut off": {func(n int32, l *Lease) bool {
			move(l, 10*time.Second)
			if n == 1 {
				time.Sleep(time.Hour)
			}
			return true
		}, 2, 10*time.Second + quietLimit + StallLimit + time.Second},
		"an outage": {func(int32, *Lease) bool { time.Sleep(2 * time.Second); return false }, 20, giveUpAfter + time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			shared, start := &locks{held: map[string]*lock{}}, time.Now()
			var downloads atomic.Int32
			var arrived atomic.Bool
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() {
					l, _ := NewTable(shared).Acquire(t.Context(), [32]byte{}, false, arrived.Load)
					defer l.Release()
					if arrived.Load() {
						return
					}
					if time.Since(start) > c.within {
						t.Errorf("%s: a download started after %v", name, time.Since(start))
					}
					arrived.Store(c.download(downloads.Add(1), l))
				})
			}
			wg.Wait()
			if downloads.Load() != c.downloads || len(shared.held) > 0 {
				t.Errorf("%s: %d downloads, want %d; %d locks are left", name, downloads.Load(), c.downloads, len(shared.held))
			}
		})
	}
}

func TestAProcessSharesItsLeaseUntilTheLastRelease(t *testing.T) {
	shared := &locks{held: map[string]*lock{}}
	table := NewTable(shared)
	first, _ := table.Acquire(t.Context(), [32]byte{}, false, nil)
	second, _ := table.Acquire(t.Context(), [32]byte{}, false, nil)
	for want, l := range []*Lease{first, second} {
		l.Release()
		if len(shared.held) != 1-want {
			t.Errorf("%d locks after %d releases", len(shared.held), want+1)
		}
	}
}
