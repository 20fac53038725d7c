//go:build !js

package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// A sample is a cache with deep enough trees, and what it should hold.
type sample struct {
	files        map[string][]byte
	small, large [][]byte
	records      map[string][]byte
	draft        []byte
}

func newSample(t testing.TB) sample {
	m := sample{records: map[string][]byte{"big": content(0, 20_000)}, draft: content(0, 150_000)}
	for i := range 150 {
		m.small = append(m.small, content(i, 8+i*7))
		m.records[fmt.Sprint("url/", i)] = content(i, 100)
	}
	m.large = [][]byte{content(1, 70_000), content(2, 200_000)}
	dir := t.TempDir()
	s := openAt(t, dir)
	m.refill(t, s)
	d, err := s.Draft(Key{1}, -1)
	check(t, err)
	check(t, d.Reset("note"))
	_, err = d.Write(m.draft)
	check(t, errors.Join(err, d.Close(), s.Sync()))
	check(t, errors.Join(s.SetRecord("last", []byte{1}), s.Close()))
	m.files = readTree(t, dir)
	return m
}

// refill stores what is missing, as a loader would, and fails on any wrong byte.
func (m sample) refill(t testing.TB, s Store) (missing int) {
	t.Helper()
	for _, data := range slices.Concat(m.small, m.large) {
		if !has(t, s, data) {
			missing++
			check(t, put(s, data))
		}
	}
	for name, want := range m.records {
		if got, err := s.Record(name); errors.Is(err, ErrMissing) {
			missing++
			check(t, s.SetRecord(name, want))
		} else if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("record %s: wrong bytes or error %v", name, err)
		}
	}
	return missing
}

func (m sample) open(t *testing.T) (dir string, s *disk) {
	dir = t.TempDir()
	writeTree(t, dir, m.files)
	return dir, openAt(t, dir)
}

// survives checks that the store serves nothing wrong, and has healed after so
// many runs.
func (m sample) survives(t *testing.T, dir string, s *disk, writeFirst bool, passes int) {
	t.Helper()
	if writeFirst { // so that bbolt, and not a reader, meets the damage
		for i, data := range m.small {
			if i%2 == 0 {
				check(t, put(s, data))
			}
		}
		for i := range 140 {
			check(t, s.SetRecord(fmt.Sprint("url/", i), nil))
		}
		check(t, s.Sync())
	}
	d, err := s.Draft(Key{1}, -1)
	check(t, err)
	kept, err := io.ReadAll(io.NewSectionReader(d, 0, d.Size()))
	if err != nil || !bytes.HasPrefix(m.draft, kept) || len(kept) > 0 && d.Note() != "note" {
		t.Fatalf("draft of %d bytes with note %q: %v", len(kept), d.Note(), err)
	}
	check(t, d.Close())
	for range passes {
		m.refill(t, s)
		check(t, s.Close())
		s = openAt(t, dir)
	}
	if missing := m.refill(t, s); missing > 0 {
		t.Errorf("%d items are still missing after healing", missing)
	}
	verify(t, s) // may find damage that nothing has touched
	mustBeSound(t, s)
}

func patch(name string, off int, data []byte) error {
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, int64(off))
	return errors.Join(err, f.Close())
}

func flip(t testing.TB, name string, off int) {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	check(t, patch(name, off, []byte{data[off] ^ 4}))
}

var harms = map[string]func(rng *rand.Rand, name string, old []byte) error{
	"flipped": func(rng *rand.Rand, name string, old []byte) error {
		if len(old) == 0 {
			return patch(name, 0, []byte{1})
		}
		off := rng.IntN(len(old))
		return patch(name, off, []byte{old[off] ^ 1<<rng.IntN(8)})
	},
	"truncated": func(rng *rand.Rand, name string, old []byte) error {
		return os.Truncate(name, int64(rng.IntN(len(old)/2+1)))
	},
	"emptied": func(_ *rand.Rand, name string, _ []byte) error { return os.Truncate(name, 0) },
	"overwritten": func(rng *rand.Rand, name string, old []byte) error {
		return patch(name, 0, content(rng.Int(), len(old)))
	},
	"zeroed":  func(_ *rand.Rand, name string, old []byte) error { return patch(name, 0, make([]byte, len(old))) },
	"deleted": func(_ *rand.Rand, name string, _ []byte) error { return os.Remove(name) },
}

func skipIfFilesInUseAreProtected(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a file in use be deleted or cut short")
	}
}

// harmed runs a subtest on a copy of the sample that harm has damaged.
func (m sample) harmed(t *testing.T, name string, running bool, harm func(dir string) error, then func(*testing.T, string, *disk)) {
	t.Run(fmt.Sprintf("%s/running=%v", name, running), func(t *testing.T) {
		dir, s := m.open(t)
		if running {
			skipIfFilesInUseAreProtected(t)
			check(t, errors.Join(s.SetRecord("last", []byte{2}), s.Sync())) // bbolt is open now
		} else {
			check(t, s.Close())
		}
		check(t, harm(dir))
		if !running {
			s = openAt(t, dir)
		}
		then(t, dir, s)
	})
}

func TestEveryFileCanBeDamagedInEveryWay(t *testing.T) {
	testenv.Slow(t)
	m := newSample(t)
	rng := rand.New(rand.NewPCG(3, 3))
	for range rounds(1) {
		for _, file := range slices.Sorted(maps.Keys(m.files)) {
			for _, how := range slices.Sorted(maps.Keys(harms)) {
				for _, running := range []bool{false, true} {
					harm := func(dir string) error { return harms[how](rng, dir+file, m.files[file]) }
					m.harmed(t, filepath.Base(file)+"/"+how, running, harm, func(t *testing.T, dir string, s *disk) {
						if !strings.Contains(file, objectsName) {
							mustHave(t, s, m.large...)
						}
						m.survives(t, dir, s, rng.IntN(2) == 0, 1)
					})
				}
			}
		}
	}
}

func (m sample) catalogue() string {
	return filepath.Join(string(filepath.Separator), rootName, "catalogue-1.db")
}

// Random flips seldom hit the few bytes that steer bbolt, so this aims at them.
func TestDamagedPageHeadersCannotLoopOrCrash(t *testing.T) {
	testenv.Slow(t)
	m := newSample(t)
	db := m.files[m.catalogue()]
	var pages []int
	for at := 2 * boltpage.PageSize; at < len(db); at += boltpage.PageSize {
		if binary.NativeEndian.Uint64(db[at:]) != uint64(at/boltpage.PageSize) {
			continue
		}
		pages = append(pages, at)
		if db[at+8] != 2 { // branches and free lists are few, and matter most
			pages = append(pages, at, at, at, at, at, at, at)
		}
	}
	rng := rand.New(rand.NewPCG(4, 4))
	for range rounds(60) {
		page := pages[rng.IntN(len(pages))]
		off, data := 8+rng.IntN(56), []byte{byte(rng.IntN(256))}
		switch rng.IntN(4) {
		case 0: // a child that is its own parent
			off, data = 24+16*rng.IntN(2), db[page:page+8]
		case 1: // some other page
			off, data = 16+8*rng.IntN(4), db[pages[rng.IntN(len(pages))]:][:8]
		case 2: // a huge count, overflow or length
			off, data = 10+2*rng.IntN(12), []byte{0xff, 0xff}
		}
		harm := func(dir string) error { return patch(dir+m.catalogue(), page+off, data) }
		m.harmed(t, fmt.Sprintf("%d+%d=%x", page, off, data), rng.IntN(2) == 0, harm, func(t *testing.T, dir string, s *disk) {
			passes := 1
			if file, _ := os.ReadFile(dir + m.catalogue()); len(file) > page && file[page+8] == 0x10 {
				passes = 2 // a free list that names a live page does its harm at the next commit
			}
			m.survives(t, dir, s, rng.IntN(2) == 0, passes)
		})
	}
}

// bbolt would allocate 8 TiB for this list, and the runtime would end the process.
func TestAHugeFreeListNeverReachesBolt(t *testing.T) {
	m := newSample(t)
	db := m.files[m.catalogue()]
	for at := 0; at < len(db); at += boltpage.PageSize {
		if binary.NativeEndian.Uint64(db[at:]) == uint64(at/boltpage.PageSize) && db[at+8] == 0x10 {
			binary.NativeEndian.PutUint16(db[at+10:], 0xffff)
			binary.NativeEndian.PutUint64(db[at+16:], 1<<40)
		}
	}
	_, s := m.open(t)
	check(t, errors.Join(s.SetRecord("a", []byte{1}), s.Sync()))
	if r := verify(t, s); len(r.Repairs) != 1 || m.refill(t, s) > 0 {
		t.Errorf("items were lost, or Verify = %+v", r)
	}
}

func TestTheWholeFolderCanBeDeletedUnderARunningStore(t *testing.T) {
	m := newSample(t)
	for _, writeFirst := range []bool{false, true} {
		m.harmed(t, "all", true, os.RemoveAll, func(t *testing.T, dir string, s *disk) {
			m.survives(t, dir, s, writeFirst, 1)
		})
	}
}

func TestVerifyReportsEachKindOfDamageOnce(t *testing.T) {
	m := newSample(t)
	inCatalogue := func(data []byte) func(string) error {
		return func(dir string) error {
			return patch(dir+m.catalogue(), bytes.Index(m.files[m.catalogue()], data)+5, []byte{^data[5]})
		}
	}
	small, large := digestOf(m.small[100]), digestOf(m.large[1])
	file := filepath.Join(rootName, objectsName, large.String())
	for name, c := range map[string]struct {
		harm    func(dir string) error
		want    Report // only the number of repairs counts
		missing int
	}{
		"inline object": {inCatalogue(m.small[100]), Report{Damaged: []Digest{small}}, 1},
		"record":        {inCatalogue(m.records["big"]), Report{DamagedRecords: []string{"big"}}, 1},
		"key":           {inCatalogue([]byte("/url/149")), Report{Repairs: []string{""}}, 1},
		"large object": {
			func(dir string) error { return patch(filepath.Join(dir, file), 199_000, []byte("harm")) },
			Report{Damaged: []Digest{large}}, 1,
		},
		"vanished file": {
			func(dir string) error { return os.Remove(filepath.Join(dir, file)) }, Report{Damaged: []Digest{large}}, 1,
		},
		"vanished sidecar": {
			func(dir string) error { return os.Remove(filepath.Join(dir, file+sumSuffix)) }, Report{Repairs: []string{""}}, 0,
		},
		"vanished catalogue": {
			func(dir string) error { return os.Remove(dir + m.catalogue()) },
			Report{Repairs: []string{""}}, len(m.small) + len(m.records),
		},
		"format": {
			func(dir string) error { return patch(filepath.Join(dir, rootName, formatName), 14, []byte("9")) },
			Report{Repairs: []string{""}}, 0,
		},
	} {
		m.harmed(t, name, false, c.harm, func(t *testing.T, _ string, s *disk) {
			r := verify(t, s)
			if r.OK() || !slices.Equal(r.Damaged, c.want.Damaged) ||
				!slices.Equal(r.DamagedRecords, c.want.DamagedRecords) || len(r.Repairs) != len(c.want.Repairs) {
				t.Errorf("Verify = %+v", r)
			}
			mustBeSound(t, s)
			if missing := m.refill(t, s); missing != c.missing {
				t.Errorf("%d items were lost, want %d", missing, c.missing)
			}
		})
	}
}

func TestAReadThatMeetsDamageLeavesNoBadByteAndForgetsTheObject(t *testing.T) {
	s, data := openAt(t, t.TempDir()), content(1, 600_000)
	check(t, put(s, data))
	o, err := s.Open(digestOf(data))
	check(t, err)
	defer o.Close()
	flip(t, s.files.name(digestOf(data)), 400_000)
	p := make([]byte, len(data))
	n, err := o.ReadAt(p, 0)
	if !errors.Is(err, ErrCorrupt) || !errors.Is(err, ErrMissing) || n > 400_000 {
		t.Fatalf("ReadAt = %d, %v", n, err)
	}
	if !bytes.Equal(p, resize(data[:n], len(p))) {
		t.Error("the buffer holds unchecked bytes")
	}
	if _, err := s.Stat(digestOf(data)); !errors.Is(err, ErrMissing) {
		t.Errorf("Stat: %v", err)
	}
	skipIfFilesInUseAreProtected(t)
	check(t, put(s, data))
	if _, err := o.Bytes(); !errors.Is(err, ErrCorrupt) {
		t.Errorf("Bytes: %v", err)
	}
	mustHave(t, s, data) // the old handle has not condemned the new copy
}

func TestCommittingAgainRepairsDamageThatNobodyHasMet(t *testing.T) {
	m := newSample(t)
	dir, s := m.open(t)
	flip(t, s.files.name(digestOf(m.large[0])), 100)
	flip(t, dir+m.catalogue(), bytes.Index(m.files[m.catalogue()], m.small[100]))
	check(t, errors.Join(put(s, m.large[0]), put(s, m.small[100]), s.Sync()))
	mustBeSound(t, s)
}

func TestADamagedDraftKeepsItsIntactPrefix(t *testing.T) {
	m := newSample(t)
	_, s := m.open(t)
	flip(t, s.file(draftsName, Key{1}), 70_000)
	d, err := s.Draft(Key{1}, -1)
	check(t, err)
	defer d.Close()
	if d.Size() != 64<<10 {
		t.Fatalf("resumed at %d", d.Size())
	}
	_, err = d.Write(m.draft[d.Size():])
	check(t, err)
	if got, err := d.Commit(Digest{}); err != nil || got != digestOf(m.draft) {
		t.Errorf("Commit = %s, %v", got, err)
	}
}

func TestAnOpenObjectIsMendedWhereItCannotBeReplaced(t *testing.T) {
	refuse := false
	s := openOn(t, t.TempDir(), newFaultFS(func(op string) error {
		if refuse && op == "rename" {
			return os.ErrPermission // as Windows does
		}
		return nil
	}))
	data := content(1, 300_000)
	check(t, errors.Join(put(s, data), s.Sync()))
	o, err := s.Open(digestOf(data))
	check(t, err)
	flip(t, s.files.name(digestOf(data)), 200_000)
	if _, err := o.Bytes(); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("reading damage: %v", err)
	}
	refuse = true
	check(t, errors.Join(put(s, data), o.Close()))
	mustHave(t, s, data)
	mustBeSound(t, s)
}
