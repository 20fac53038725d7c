package retention_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func attach(t *testing.T, store cache.Store, dir string) *retention.Cache {
	c := retention.Attach(store, dir)
	t.Cleanup(c.Detach)
	return c
}

// Each letter stands for an object of ten bytes.
func content(letter rune) []byte      { return bytes.Repeat([]byte{byte(letter)}, 10) }
func digest(letter rune) cache.Digest { return sha256.Sum256(content(letter)) }

func ids(letters string) (all []retention.ID) {
	for _, letter := range letters {
		all = append(all, retention.ByDigest(digest(letter)))
	}
	return all
}

func named(ids ...retention.ID) iter.Seq[retention.Named] {
	var all []retention.Named
	for _, id := range ids {
		all = append(all, retention.Named{ID: id})
	}
	return slices.Values(all)
}

func collect(c *retention.Cache, ids ...retention.ID) (int64, error) {
	return c.Collect(func() (iter.Seq[retention.Named], error) { return named(ids...), nil })
}

// pin leaves the pins of a run that has ended.
func pin(t *testing.T, c *retention.Cache, kind retention.PinKind, owner, letters string) {
	pins := c.NewPins(kind, owner)
	defer pins.Release()
	must(t, pins.Set(retention.NewPinGroup(ids(letters))))
}

// filled returns a cache that holds those objects, oldest first. It needs a fake clock.
func filled(t *testing.T, letters string) *retention.Cache {
	c := attach(t, cache.NewMemory(), "")
	for _, letter := range letters {
		_, err := c.Put(content(letter), digest(letter))
		must(t, err)
		time.Sleep(24 * time.Hour)
	}
	return c
}

func wantStored(t *testing.T, c *retention.Cache, want string) {
	t.Helper()
	var got string
	for _, letter := range "abcdef" {
		if c.Has(digest(letter)) {
			got += string(letter)
		}
	}
	if got != want {
		t.Fatalf("the cache holds %q, want %q", got, want)
	}
}

func TestAQuotaEvictsTheLeastRecentlyUsedThatIsNeitherPinnedNorHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "abcde")
		pin(t, c, retention.KeptPin, "game", "a")
		defer c.Hold(digest('b'))()
		_, err := c.ReadAll(digest('c'))
		must(t, err)
		r := c.NewReservation(50)
		must(t, r.Grow(t.Context(), 10))
		wantStored(t, c, "abce")
		if err := r.Grow(t.Context(), 31); !errors.Is(err, cache.ErrDiskFull) {
			t.Errorf("more than can be freed: %v", err)
		}
		wantStored(t, c, "abce")
	})
}

func TestAReservationWaitsForABriefHoldButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "a")
		release := c.HoldBriefly(digest('a'))
		if err := c.NewReservation(10).Grow(t.Context(), 10); !errors.Is(err, cache.ErrDiskFull) {
			t.Errorf("with a hold that never ends: %v", err)
		}
		time.AfterFunc(time.Second, release)
		must(t, c.NewReservation(10).Grow(t.Context(), 10))
		wantStored(t, c, "")
	})
}

func TestDeletionSparesWhatAnyLoaderOfTheStoreNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, url := filled(t, "abcd"), retention.ByURL("c.png")
		other := attach(t, c.Store, "")
		pin(t, other, retention.IndexPin, "game", "a")
		releaseB := other.Hold(digest('b'))
		must(t, other.SetAlias(url, retention.Alias{Digest: digest('c'), Size: 10}))
		draft, err := other.TempDraft(10)
		must(t, err)
		_, err = draft.Write(content('e'))
		must(t, err)
		_, releaseE, err := other.CommitHeld(draft)
		must(t, err)

		freed, err := collect(c, url)
		if err != nil || freed != 10 {
			t.Errorf("freed %d bytes, %v", freed, err)
		}
		wantStored(t, c, "abce")
		releaseB()
		releaseE()
		_, err = collect(c)
		must(t, err)
		wantStored(t, c, "a")
		if _, ok := c.Alias(url); ok {
			t.Error("the alias outlived its object")
		}
	})
}

func TestPinsReplaceTheOwnersEarlierOnesButNotThoseOfARunningLoader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "abcd")
		pin(t, c, retention.KeptPin, "other", "a")
		pin(t, c, retention.KeptPin, "game", "b")
		running, d := c.NewPins(retention.KeptPin, "game"), retention.NewPinGroup(ids("d"))
		must(t, running.Set(d))
		pin(t, c, retention.KeptPin, "game", "c")
		_, err := c.Remove(named(ids("abcd")...))
		must(t, err)
		wantStored(t, c, "acd")
		must(t, running.Set(d)) // which puts its own back, and leaves the other's
		running.Release()
		_, err = collect(c)
		must(t, err)
		wantStored(t, c, "acd")
	})
}

func TestSparePinsGiveWayOnlyToWhatCouldNeverFitBesideThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "abc")
		pin(t, c, retention.SparePin, "game", "a")
		pin(t, c, retention.KeptPin, "game", "b")
		release := c.Hold(digest('c'))
		if err := c.NewReservation(30).Grow(t.Context(), 10); !errors.Is(err, cache.ErrDiskFull) {
			t.Errorf("while a file is open: %v", err)
		}
		release()
		must(t, c.NewReservation(30).Grow(t.Context(), 20))
		wantStored(t, c, "b")
	})
}

// readAhead stores an object as reading ahead does, under a quota of 40.
func readAhead(t *testing.T, c *retention.Cache, letter rune) (fits bool) {
	room := c.NewReservation(40)
	defer room.Release()
	if fits = room.TakeFree(10, time.Now()); fits {
		_, err := c.Put(content(letter), digest(letter))
		must(t, errors.Join(err, room.NoteReadAhead(digest(letter))))
	}
	time.Sleep(time.Hour)
	return fits
}

func TestWhatIsDerivedOrReadAheadIsEvictedFirstAndEvictsNothingAskedFor(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := filled(t, "a")
			readAhead(t, c, 'b')
			readAhead(t, c, 'c')
			must(t, c.PutDerived(digest('a'), "png", content('d'), 100, 40))
			_, err := c.ReadAll(digest('b'))
			must(t, err)
			if restart {
				c.Detach()
				c = retention.Attach(c.Store, "")
			}
			if u, _ := c.Usage(); u != (retention.Usage{Objects: 3, Bytes: 30, DerivedBytes: 10}) {
				t.Errorf("usage %+v", u)
			}
			room := c.NewReservation(40)
			must(t, room.Grow(t.Context(), 10))
			wantStored(t, c, "abc")
			must(t, room.Grow(t.Context(), 20))
			wantStored(t, c, "ab")
			must(t, c.PutDerived(digest('a'), "png", content('d'), 100, 40))
			if readAhead(t, c, 'e') {
				t.Error("reading ahead has found room in a full cache")
			}
			wantStored(t, c, "ab")
		})
	}
}

func TestDerivedObjectsHaveABoundAndGoWithTheirSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "")
		for _, letter := range "abcd" {
			must(t, c.PutDerived(digest(letter+10), "png 1", content(letter), 35, 0))
			time.Sleep(time.Hour)
			if got, err := c.Derived(digest('a'+10), "png 1"); !bytes.Equal(got, content('a')) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		wantStored(t, c, "acd")
		if _, err := c.Derived(digest('a'+10), "png 2"); !errors.Is(err, cache.ErrMissing) {
			t.Errorf("for another decoder: %v", err)
		}
		_, err := collect(c, retention.ByDigest(digest('c'+10)))
		must(t, err)
		wantStored(t, c, "c")
	})
}

// besideAnother is a store in which another process has reserved room.
type besideAnother struct {
	cache.Store
	reserved atomic.Int64
}

func (s *besideAnother) ReservedByOthers() int64 { return s.reserved.Load() }

func TestAReservationWaitsForAnotherProcessUnlessThatStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &besideAnother{Store: cache.NewMemory()}
		c := attach(t, store, "")
		for _, takes := range []time.Duration{time.Second, time.Hour} {
			store.reserved.Store(15)
			defer time.AfterFunc(takes, func() { store.reserved.Store(0) }).Stop()
			start, room := time.Now(), c.NewReservation(20)
			must(t, room.Grow(t.Context(), 10))
			room.Release()
			if waited := time.Since(start); waited < time.Second || waited > min(2*takes, 4*time.Second) {
				t.Errorf("beside a download of %v, it waited %v", takes, waited)
			}
		}
	})
}

func TestALeaseHasOneHolderWhoSeesTheMostUrgentWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, id := filled(t, ""), ids("a")[0]
		first, err := c.Lease(t.Context(), id, transport.Background)
		must(t, err)
		results := make(chan error, 2)
		for class, patience := range map[transport.Class]time.Duration{transport.Urgent: time.Second, transport.Normal: time.Hour} {
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				_, err := c.Lease(ctx, id, class)
				results <- err
			}()
		}
		synctest.Wait()
		if got := first.UrgentWaiter(); got != transport.Urgent {
			t.Errorf("with two waiters: %v", got)
		}
		if err := <-results; !errors.Is(err, context.DeadlineExceeded) || first.UrgentWaiter() != transport.Normal {
			t.Errorf("after one has left with %v: %v", err, first.UrgentWaiter())
		}
		first.Release()
		must(t, <-results)
	})
}
