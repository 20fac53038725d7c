package cache

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
)

func wantFull(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrDiskFull) {
		t.Fatalf("%s: error %v, want ErrDiskFull", what, err)
	}
}

func TestAFullDiskServesAndWorksAgainOnceThereIsRoom(t *testing.T) {
	m, dir := newSample(t), testenv.SmallDisk(t)
	s := openAt(t, dir)
	m.refill(t, s)
	check(t, s.Close())
	makeRoom := testenv.FillDisk(t, dir, 0)
	s = openAt(t, dir)
	if missing := m.refill(t, s); missing > 0 {
		t.Fatalf("%d items are missing", missing)
	}
	large, pending, refused := content(1, 1<<20), content(2, 60_000), content(3, 60_000)
	wantFull(t, "a large object", put(s, large))
	check(t, put(s, pending))
	wantFull(t, "Sync", s.Sync())
	wantFull(t, "a later object", put(s, refused))
	wantFull(t, "a later record", s.SetRecord("a", []byte{1}))
	mustHave(t, s, pending)

	makeRoom()
	check(t, errors.Join(put(s, refused), put(s, large), s.Close()))
	s = openAt(t, dir)
	mustHave(t, s, large, pending, refused)
	mustBeSound(t, s)
}

func TestDeletingMakesRoomOnAFullDisk(t *testing.T) {
	for _, size := range []int{500, 3000, 64 << 10, 200_000} {
		dir := testenv.SmallDisk(t)
		s := openAt(t, dir)
		var stored []Digest
		for i := range 2 << 20 / size {
			check(t, put(s, content(i, size)))
			stored = append(stored, digestOf(content(i, size)))
		}
		check(t, s.Sync())
		testenv.FillDisk(t, dir, 0)
		// How much still fits in the catalogue's free pages depends on how the commits fell.
		for i := 0; i < 200 && (i%12 != 0 || s.Sync() == nil); i++ {
			_ = put(s, content(i, 60_000)) // may be refused already
		}
		wantFull(t, "Sync", s.Sync())
		check(t, s.Delete(stored...))
		check(t, errors.Join(s.Sync(), put(s, content(0, 5000)), s.Close()))
		s = openAt(t, dir)
		mustHave(t, s, content(0, 5000), content(0, 60_000))
		if has(t, s, content(0, size)) {
			t.Error("a deleted object is back")
		}
	}
}

func openReadOnly(t *testing.T, files map[string][]byte) Store {
	dir := testenv.SmallDisk(t)
	writeTree(t, dir, files)
	check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	s, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestAReadOnlyDiskServesAndKeepsTheRestInMemory(t *testing.T) {
	m := newSample(t)
	delete(m.files, "/"+rootName+"/"+lockName) // as in a copy that skips empty files
	s := openReadOnly(t, m.files)
	if missing := m.refill(t, s); missing > 0 {
		t.Fatalf("%d items are missing", missing)
	}
	o, err := s.Open(digestOf(m.small[0]))
	check(t, err)
	_, err = o.Path()
	check(t, errors.Join(err, o.Close(), s.Delete(digestOf(m.small[1]), digestOf(m.large[0])), s.SetRecord("big", nil)))
	if missing := m.refill(t, s); missing != 3 || m.refill(t, s) != 0 {
		t.Errorf("%d items were missing after three deletions, or they could not be stored again", missing)
	}
	if r := verify(t, s); !r.OK() || r.Objects != len(m.small)+len(m.large) {
		t.Errorf("Verify = %+v", r)
	}
}

func TestAReadOnlyDiskWithoutACacheTakesWritesUpToALimit(t *testing.T) {
	s := openReadOnly(t, nil)
	s.(*overlay).memory.limit = 250_000
	a, b, c := content(1, 100_000), content(2, 100_000), content(3, 100_000)
	check(t, errors.Join(put(s, a), put(s, b), put(s, content(4, 10)), s.Sync()))
	wantFull(t, "an object past the limit", put(s, c))
	check(t, errors.Join(s.Delete(digestOf(a)), put(s, c)))
	mustHave(t, s, b, c)
}

func TestAFailingDiskIsNotTriedByEveryWriter(t *testing.T) {
	var attempts atomic.Int64
	s := openOn(t, t.TempDir(), newFaultFS(func(op string) error {
		if op != "commit" {
			return nil
		}
		attempts.Add(1)
		return errors.New("file resize error: " + syscall.EDQUOT.Error()) // as bbolt words it
	}))
	check(t, put(s, content(0, 10)))
	wantFull(t, "Sync", s.Sync())
	for i := range 2000 {
		wantFull(t, "put", put(s, content(i, 10)))
	}
	if n := attempts.Load(); n > 100 {
		t.Errorf("%d commits were tried", n)
	}
}
