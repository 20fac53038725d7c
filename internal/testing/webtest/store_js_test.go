package webtest

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall/js"
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/cache/cachetest"
	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/webdb"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestStoreConforms(t *testing.T) {
	cachetest.Run(t, cachetest.Config{Persistent: true, New: func(t *testing.T) func() (cache.Store, error) {
		return func() (cache.Store, error) { return cache.Open(t.Name()) }
	}})
}

func open(t *testing.T) cache.Store {
	t.Helper()
	s, err := cache.Open(t.Name())
	sample.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func put(t *testing.T, s cache.Store, data string) cache.Digest {
	t.Helper()
	d, err := s.Draft(cache.Key{1}, int64(len(data)))
	sample.Must(t, err)
	_, err = d.Write([]byte(data))
	sample.Must(t, err)
	digest, err := d.Commit(cache.Digest{})
	sample.Must(t, err)
	return digest
}

func read(s cache.Store, d cache.Digest) (string, error) {
	o, err := s.Open(d)
	if err != nil {
		return "", err
	}
	defer o.Close()
	data, err := o.Bytes()
	return string(data), err
}

// behindItsBack calls a function of testdata/page/page.js on the test's database.
func behindItsBack(t *testing.T, function string, args ...any) js.Value {
	t.Helper()
	v, err := jsbridge.AwaitCall(js.Global(), function, append([]any{"satchel-cache/" + t.Name()}, args...)...)
	sample.Must(t, err)
	return v
}

func TestStoreIsSharedByName(t *testing.T) {
	first, second := open(t), open(t)
	if first != second {
		t.Fatal("two stores for one name")
	}
	sample.Must(t, first.Close())
	put(t, second, "still open")
}

func TestStoreTreatsADamagedPieceAsAMiss(t *testing.T) {
	for _, how := range []string{"flip", "cut", "delete", "text"} {
		for _, size := range []int{100, 3 * webdb.PieceSize} {
			t.Run(fmt.Sprint(how, size), func(t *testing.T) {
				s, data := open(t), sample.Noise(1, size)
				d := put(t, s, data)
				sample.Must(t, s.Close())
				s = open(t)
				behindItsBack(t, "damageLast", "pieces", how)
				if _, err := read(s, d); !errors.Is(err, cache.ErrMissing) || !errors.Is(err, cache.ErrCorrupt) {
					t.Fatalf("read: %v", err)
				}
				if _, err := s.Stat(d); !errors.Is(err, cache.ErrMissing) {
					t.Errorf("Stat: %v", err)
				}
				if got, err := read(s, put(t, s, data)); got != data {
					t.Errorf("stored again: %v", err)
				}
			})
		}
	}
}

func TestStoreDoesNotReadBackSmallObjectsThatHaveJustArrived(t *testing.T) {
	const objects, size, held = 30, 100_000, 20 // it holds 2 MiB
	s, digests := open(t), []cache.Digest{}
	for i := range objects {
		digests = append(digests, put(t, s, sample.Noise(i, size)))
	}
	sample.Must(t, s.Sync())
	for _, want := range []int{objects - held, objects} { // each is held for one read
		before := js.Global().Get("reads").Int()
		for i, d := range digests {
			if got, err := read(s, d); got != sample.Noise(i, size) {
				t.Fatalf("object %d has the wrong bytes: %v", i, err)
			}
		}
		if n := js.Global().Get("reads").Int() - before; n != want {
			t.Errorf("%d reads, want %d", n, want)
		}
	}
}

func TestVerifyReadsWhatIsStoredOfAnObjectThatHasJustArrived(t *testing.T) {
	s := open(t)
	d := put(t, s, "small")
	sample.Must(t, s.Sync())
	behindItsBack(t, "damageLast", "pieces", "flip")
	if r, err := cache.Verify(t.Context(), s); err != nil || r.OK() {
		t.Errorf("Verify = %+v, %v", r, err)
	}
	if _, err := s.Stat(d); !errors.Is(err, cache.ErrMissing) {
		t.Errorf("Stat: %v", err)
	}
}

func TestStoreResumesADamagedDraftFromItsGoodPieces(t *testing.T) {
	s, data := open(t), []byte(sample.Noise(1, 3*webdb.PieceSize))
	d, err := s.Draft(cache.Key{1}, -1)
	sample.Must(t, err)
	_, err = d.Write(data[:2*webdb.PieceSize+9])
	sample.Must(t, errors.Join(err, d.Close(), s.Close()))
	behindItsBack(t, "damageLast", "pieces", "flip")

	s = open(t)
	if d, err = s.Draft(cache.Key{1}, -1); err != nil || d.Size() != 2*webdb.PieceSize {
		t.Fatalf("resumed at %d: %v", d.Size(), err)
	}
	_, err = d.Write(data[d.Size():])
	sample.Must(t, err)
	digest, err := d.Commit(cache.Digest{})
	sample.Must(t, err)
	if r, err := cache.Verify(t.Context(), s); err != nil || !r.OK() {
		t.Errorf("Verify = %+v, %v", r, err)
	}
	if got, err := read(s, digest); !bytes.Equal([]byte(got), data) {
		t.Errorf("wrong bytes: %v", err)
	}
}

func TestStoreLosesOnlyADamagedJournalEntry(t *testing.T) {
	s := open(t)
	kept := put(t, s, "kept")
	sample.Must(t, s.Sync())
	lost := put(t, s, "lost")
	sample.Must(t, s.Close())
	behindItsBack(t, "damageLast", "journal", "flip")

	s = open(t)
	_, keptErr := read(s, kept)
	if _, err := read(s, lost); keptErr != nil || !errors.Is(err, cache.ErrMissing) {
		t.Errorf("kept: %v; lost: %v", keptErr, err)
	}
	if r, err := cache.Verify(t.Context(), s); err != nil || len(r.Repairs) != 1 {
		t.Errorf("Verify = %+v, %v", r, err)
	}
	if n := behindItsBack(t, "count", "pieces").Int(); n != 1 {
		t.Errorf("%d pieces are left, want 1", n)
	}
	sample.Must(t, s.Close())
	if r, err := cache.Verify(t.Context(), open(t)); err != nil || !r.OK() {
		t.Errorf("second Verify = %+v, %v", r, err)
	}
}

func TestStoreOpensWhenItsJournalCannotBeReadAtOnce(t *testing.T) {
	s := open(t)
	d := put(t, s, "kept")
	sample.Must(t, s.Close())
	behindItsBack(t, "failNextGetAll")
	if got, err := read(open(t), d); got != "kept" {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestStoreLeavesANewerFormatUntouched(t *testing.T) {
	s := open(t)
	put(t, s, "data")
	sample.Must(t, s.Sync())
	behindItsBack(t, "upgrade", 2)
	_ = s.SetRecord("a", []byte{1}) // it may or may not have heard yet
	if err := s.Close(); !errors.Is(err, cache.ErrNewerFormat) {
		t.Errorf("Close: %v", err)
	}
	if _, err := cache.Open(t.Name()); !errors.Is(err, cache.ErrNewerFormat) || errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Open: %v", err)
	}
	if pieces, entries := behindItsBack(t, "count", "pieces").Int(), behindItsBack(t, "count", "journal").Int(); pieces != 1 || entries != 1 {
		t.Errorf("%d pieces and %d entries, want 1 of each", pieces, entries)
	}
}

var smallQuota = flag.Bool("small-quota", false, "the browser allows the site between 8 and 64 MB")

func TestStoreRecoversFromAFullQuota(t *testing.T) {
	if !*smallQuota {
		t.Skip("it needs -small-quota")
	}
	s, megabyte := open(t), []byte(sample.Noise(1, 1<<20))
	small := put(t, s, "small")
	for round := range 3 {
		d, err := s.Draft(cache.Key{2}, -1)
		for err == nil && d.Size() < 64<<20 {
			_, err = d.Write(megabyte)
		}
		// Each round meets the quota once more than the last before it makes room.
		for i := 0; i < round && errors.Is(err, cache.ErrDiskFull); i++ {
			err = s.Sync()
		}
		if !errors.Is(err, cache.ErrDiskFull) {
			t.Fatalf("round %d: %v", round, err)
		}
		if got, err := read(s, small); got != "small" {
			t.Errorf("while it is full: %v", err)
		}
		sample.Must(t, d.Discard())
		roomy := put(t, s, sample.Noise(round, 4<<20))
		sample.Must(t, errors.Join(s.Sync(), s.Delete(roomy)))
	}
}

func TestStoreHashesContentOfEverySizeAlike(t *testing.T) {
	s := open(t)
	for _, expected := range []int64{-1, 5000} {
		d, err := s.Draft(cache.Key{}, expected)
		sample.Must(t, err)
		_, err = d.Write([]byte(sample.Noise(int(expected), 8<<20+12345))) // more than WebCrypto is given
		sample.Must(t, err)
		_, err = d.Commit(cache.Digest{})
		sample.Must(t, err)
	}
	if r, err := cache.Verify(t.Context(), s); err != nil || !r.OK() || r.Objects != 2 {
		t.Errorf("Verify = %+v, %v", r, err)
	}
}

func TestStoreCommitsManyObjectsInFewTransactions(t *testing.T) {
	const objects = 2000
	s, before := open(t), js.Global().Get("transactions").Int()
	for i := range objects {
		_, err := s.Stat(put(t, s, fmt.Sprint(i)))
		sample.Must(t, err)
	}
	sample.Must(t, s.Close())
	s = open(t)
	if list, err := s.List(); len(list) != objects {
		t.Errorf("%d objects: %v", len(list), err)
	}
	if n := js.Global().Get("transactions").Int() - before; n == 0 || n > objects/10 {
		t.Errorf("%d transactions", n)
	}
}

// Two connections stand for two tabs.
func TestDatabasesAgreeThroughCompactions(t *testing.T) {
	var tabs [2]*webdb.DB
	for i := range tabs {
		var err error
		tabs[i], err = webdb.Open("satchel-cache/"+t.Name(), func() {})
		sample.Must(t, err)
		defer tabs[i].Close()
	}
	dice, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for round := range 40 {
		db, key, value := tabs[dice.IntN(2)], fmt.Sprint(dice.IntN(6)), sample.Noise(round, dice.IntN(3)*150_000)
		db.Set(webdb.Records, key, value)
		want[key] = value
		sample.Must(t, db.Sync())
	}
	if n := behindItsBack(t, "count", "journal").Int(); n >= 40 {
		t.Errorf("the journal has %d entries", n)
	}
	tabs[0].Set(webdb.Records, "last", "word") // no Sync and no Refresh
	for tabs[1].Get(webdb.Records, "last") == "" {
		pace.EndTask() // lets the browser deliver the news
	}
	for i, db := range tabs {
		for key, value := range want {
			if db.Get(webdb.Records, key) != value {
				t.Errorf("tab %d is wrong about %s", i, key)
			}
		}
	}
}

// twoTabs opens the test's database twice, as two tabs do.
func twoTabs(t *testing.T) (tabs [2]*webdb.DB) {
	for i := range tabs {
		db, err := webdb.Open("satchel-cache/"+t.Name(), func() {})
		sample.Must(t, err)
		t.Cleanup(func() { _ = db.Close() })
		tabs[i] = db
	}
	for tabs[0].Locker().Alone() || tabs[1].Locker().Alone() {
		pace.EndTask()
	}
	return tabs
}

func TestStoreSparesWhatAnotherTabUses(t *testing.T) {
	s, other := open(t), twoTabs(t)[0]
	used, unused := put(t, s, "used"), put(t, s, "unused")
	marks := make([][32]byte, 100_000)
	marks[len(marks)-1] = used
	defer other.Use(marks)()
	sample.Must(t, s.Delete(used, unused))
	if list, err := s.List(); err != nil || len(list) != 1 || list[0].Digest != used {
		t.Errorf("List = %v, %v", list, err)
	}
}

func TestATabThatWasAloneShowsANewcomerWhatItUses(t *testing.T) {
	s := open(t)
	release := s.MarkInUse([]cache.Digest{{1}})
	newcomer := twoTabs(t)[0]
	for !newcomer.UsedByOthers()([32]byte{1}) {
		pace.EndTask()
	}
	for release(); newcomer.UsedByOthers()([32]byte{1}); {
		pace.EndTask()
	}
}

func TestTabsLoseNoUpdateOfARecord(t *testing.T) {
	tabs := twoTabs(t)
	var wg sync.WaitGroup
	for _, db := range tabs {
		wg.Go(func() {
			for range 10 {
				release := db.ClaimRecords()
				db.Set(webdb.Records, "r", db.Get(webdb.Records, "r")+"x")
				release()
				sample.Must(t, db.Sync())
			}
		})
	}
	wg.Wait()
	sample.Must(t, tabs[0].Refresh())
	if got := tabs[0].Get(webdb.Records, "r"); len(got) != 20 {
		t.Errorf("%d updates of 20 are left", len(got))
	}
}

func TestARunOfAnotherTabIsDeadOnlyWithoutItsLock(t *testing.T) {
	s := open(t)
	defer twoTabs(t)[0].BeginRun("game")(true)
	js.Global().Get("localStorage").Call("setItem", "satchel-cache/"+t.Name()+"/run/game/closed", "a closed tab")
	if dead, again := s.TakeDeadRuns("game"), s.TakeDeadRuns("game"); dead != 1 || again != 0 {
		t.Errorf("%d dead runs, and then %d", dead, again)
	}
}

func TestStoreSeesWhatAnotherTabHasReserved(t *testing.T) {
	s, other := open(t), twoTabs(t)[0]
	defer s.Reserve(1)()
	defer other.Reserve(1000)()
	release := other.Reserve(1000)
	if got := s.ReservedByOthers(); got != 2000 {
		t.Fatalf("%d bytes are reserved", got)
	}
	for release(); s.ReservedByOthers() != 1000; {
		pace.EndTask()
	}
}
