package derived

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
)

func withResults(t *testing.T, test func(*Results)) {
	synctest.Test(t, func(*testing.T) {
		r := &Results{Cache: retention.Attach(cache.NewMemory(), ""), Pool: workers.NewPool(1), Group: workers.NewGroup()}
		defer r.Cache.Detach()
		defer func() { <-r.Group.Stop(errors.New("the test has ended")) }()
		test(r)
	})
}

func wantStored(t *testing.T, r *Results, recipe string, want bool) {
	t.Helper()
	synctest.Wait()
	if _, ok := r.Get(Key{Recipe: recipe}); ok != want {
		t.Errorf("%q is stored: %t", recipe, ok)
	}
}

func TestWritingWaitsForQuietAndForAnIdleWorker(t *testing.T) {
	withResults(t, func(r *Results) {
		for _, recipe := range []string{"a", "b", "c"} {
			r.Add(Key{Recipe: recipe}, []byte(recipe), time.Second)
			time.Sleep(quietTime - time.Millisecond)
			wantStored(t, r, "a", false)
		}
		job := r.Pool.NewSlot(1)
		_ = job.Acquire(r.Group.Context()) // the pool is idle
		time.Sleep(time.Minute)
		wantStored(t, r, "a", false)
		job.Release()
		wantStored(t, r, "a", true)
		wantStored(t, r, "c", true)
	})
}

func TestResultsThatWaitTakeBoundedMemory(t *testing.T) {
	withResults(t, func(r *Results) {
		job, large := r.Pool.NewSlot(1), make([]byte, maxWaiting/2+1)
		_ = job.Acquire(r.Group.Context()) // the pool is idle
		r.Add(Key{Recipe: "fits"}, large, time.Hour)
		r.Add(Key{Recipe: "does not"}, large, time.Hour)
		job.Release()
		wantStored(t, r, "fits", true) // without waiting for quiet
		time.Sleep(time.Minute)
		wantStored(t, r, "does not", false)
	})
}

func TestAResultThatIsChangedWhileItWaitsIsDropped(t *testing.T) {
	withResults(t, func(r *Results) {
		data := []byte("result")
		r.Add(Key{Recipe: "a"}, data, time.Second)
		r.mu.Lock() // or the race detector reports the misuse
		data[0]++
		r.mu.Unlock()
		time.Sleep(time.Minute)
		wantStored(t, r, "a", false)
	})
}

func TestNothingIsWrittenToACacheThatDoesNotLast(t *testing.T) {
	withResults(t, func(r *Results) {
		r.Volatile = true
		r.Add(Key{Recipe: "a"}, []byte("result"), time.Second)
		time.Sleep(time.Minute)
		wantStored(t, r, "a", false)
	})
}

func FuzzPack(f *testing.F) {
	f.Add([]byte{}, 0)
	f.Add([]byte("pixels"), 100_000)
	f.Fuzz(func(t *testing.T, piece []byte, times int) {
		data := bytes.Repeat(piece, min(max(times, 0), 1<<20/(len(piece)+1)))
		packed := pack(data, func() {})
		if got, ok := unpack(packed); !ok || !bytes.Equal(got, data) {
			t.Error("unpack does not undo pack")
		}
		if _, ok := unpack(packed[:len(packed)-1]); ok {
			t.Error("unpack accepts a result that is cut short")
		}
	})
}
