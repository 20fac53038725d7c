package retention_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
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
func ids(letter rune) []retention.ID  { return []retention.ID{retention.ByDigest(digest(letter))} }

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
		must(t, c.SetPins(retention.KeptPins, "game", ids('a'), false))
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
		must(t, other.SetPins(retention.IndexPins, "game", ids('a'), false))
		releaseB := other.Hold(digest('b'))
		must(t, other.SetAlias(url, retention.Alias{Digest: digest('c'), Size: 10}))
		draft, err := other.TempDraft(10)
		must(t, err)
		_, err = draft.Write(content('e'))
		must(t, err)
		_, releaseE, err := other.CommitHeld(draft)
		must(t, err)

		freed, err := c.DeleteExcept(func(id retention.ID) bool { return id == url })
		if err != nil || freed != 10 {
			t.Errorf("freed %d bytes, %v", freed, err)
		}
		wantStored(t, c, "abce")
		releaseB()
		releaseE()
		_, err = c.DeleteExcept(func(retention.ID) bool { return false })
		must(t, err)
		wantStored(t, c, "a")
		if _, ok := c.Alias(url); ok {
			t.Error("the alias outlived its object")
		}
	})
}

func TestPinsAreAddedOrReplacedForOneOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := filled(t, "abcd")
		must(t, c.SetPins(retention.KeptPins, "other", ids('a'), false))
		must(t, c.SetPins(retention.KeptPins, "game", ids('b'), false))
		must(t, c.SetPins(retention.KeptPins, "game", ids('c'), false))
		must(t, c.SetPins(retention.KeptPins, "game", ids('d'), true))
		_, err := c.Remove(slices.Concat(ids('a'), ids('b'), ids('c'), ids('d')))
		must(t, err)
		wantStored(t, c, "acd")
	})
}

func TestALeaseHasOneHolderWhoSeesTheMostUrgentWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, id := filled(t, ""), ids('a')[0]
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

func TestAKeptListThatTheStoreLosesComesBack(t *testing.T) {
	const name = retention.KeptPrefix + "game"
	dir := t.TempDir()
	c := attach(t, cache.NewMemory(), dir)
	must(t, c.EditMirroredRecord(name, func([]byte) []byte { return []byte("list") }, func(a, _ []byte) []byte { return a }))
	must(t, c.SetRecord(name, nil))
	must(t, c.RestoreRecords())
	if got, err := c.Record(name); string(got) != "list" {
		t.Errorf("from memory: %q, %v", got, err)
	}
	if got, err := attach(t, cache.NewMemory(), dir).MirroredRecord(name); string(got) != "list" {
		t.Errorf("from the backup: %q, %v", got, err)
	}
	must(t, c.DeleteRecords(retention.KeptPrefix))
	if got, err := attach(t, cache.NewMemory(), dir).MirroredRecord(name); len(got) > 0 || err != nil {
		t.Errorf("after it was deleted: %q, %v", got, err)
	}
}
