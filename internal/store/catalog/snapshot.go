//go:build !js

package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

var (
	errBadRow  = fmt.Errorf("%w: a row fails its checksum", boltpage.ErrDamaged)
	errBadData = errors.New("data fails its checksum")
)

func isDamage(err error) bool { return errors.Is(err, boltpage.ErrDamaged) }

// A userCount frees something when its last user is done. A nil one does nothing.
type userCount struct {
	others atomic.Int32 // beside the first
	free   func()
}

func (u *userCount) add() {
	if u != nil {
		u.others.Add(1)
	}
}

func (u *userCount) done() {
	if u != nil && u.others.Add(-1) < 0 {
		u.free()
	}
}

// A file is one generation. Its users are its mappings.
type file struct {
	*os.File
	generation uint64
	readOnly   bool
	users      *userCount
}

// openFile opens for writing if it may, though only bbolt writes. On overlayfs, that copies the file
// out of the image now. Otherwise the first commit would, and the mapping would stay on the original.
func openFile(name string, generation uint64, readOnly bool) (*file, error) {
	flag := os.O_RDWR
	if readOnly {
		flag = os.O_RDONLY
	}
	f, err := diskfs.Open(name, flag)
	if err != nil {
		return nil, err
	}
	return &file{f, generation, readOnly, &userCount{free: func() { _ = f.Close() }}}, nil
}

// maxUnmapped is the largest catalogue that is read into memory where it cannot be mapped.
const maxUnmapped = 256 << 20

// view returns the start of the file, which must not be used after release. A copy shows no later
// commit, so it will do only for a read-only catalogue.
func (f *file) view(size int) (data []byte, release func(), err error) {
	if size == 0 {
		return nil, func() {}, nil
	}
	if data, err = diskfs.Map(f.File, size); err != nil && f.readOnly && size <= maxUnmapped {
		data = make([]byte, size)
		_, err = f.ReadAt(data, 0)
		return data, func() {}, err
	}
	return data, func() { diskfs.Unmap(data) }, err
}

// A snapshot is one committed state, read straight from a mapping of the file.
// bbolt leaves its pages alone during the next commit, but not during the one after
// that. The zero snapshot is empty.
type snapshot struct {
	file    *file
	mapping []byte
	users   *userCount // of the mapping, which later snapshots may share
	commits [2]uint64  // in the meta pages, just before they were parsed
	pages   *boltpage.File
	buckets [bucketCount]boltpage.Bucket
	broken  [bucketCount]error // why a bucket cannot be read
	state   state
	damage  error // what loading found
}

// load returns the newest state of old's file, as far as it can be read.
func load(old *snapshot) (*snapshot, error) {
	for tries := 1; ; tries++ {
		s, err := mapAgain(old)
		if err != nil {
			return nil, err
		}
		for i := range s.broken {
			s.broken[i] = boltpage.ErrDamaged
		}
		s.commits = s.readCommits()
		s.damage = boltpage.Protect(s.parse)
		// A commit that is under way can look like damage: its meta page may be half
		// written, or the file may have grown since it was mapped.
		if s.damage == nil || tries >= 3 && !s.isOutdated() {
			return s, nil
		}
		s.users.done()
		time.Sleep(time.Millisecond)
	}
}

// mapAgain returns an unparsed snapshot, which shares old's mapping if that is long enough.
func mapAgain(old *snapshot) (*snapshot, error) {
	file := old.file
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := int(min(info.Size(), math.MaxInt))
	if old.users != nil && size <= len(old.mapping) {
		old.users.add()
		return &snapshot{file: file, mapping: old.mapping, users: old.users}, nil
	}
	mapping, unmap, err := file.view(size)
	if err != nil {
		return nil, err
	}
	file.users.add()
	return &snapshot{file: file, mapping: mapping, users: &userCount{free: func() {
		unmap()
		file.users.done()
	}}}, nil
}

// readCommits returns zeros if the file has been cut short.
func (s *snapshot) readCommits() (commits [2]uint64) {
	_ = boltpage.Protect(func() error {
		commits = boltpage.Commits(s.mapping)
		return nil
	})
	return commits
}

// isOutdated reports whether the file has had another commit.
func (s *snapshot) isOutdated() bool { return s.readCommits() != s.commits }

func (s *snapshot) parse() (damage error) {
	meta, intact := boltpage.ReadMeta(s.mapping)
	s.pages = boltpage.NewFile(s.mapping, meta)
	if intact < 2 {
		damage = fmt.Errorf("%w: a meta page is unreadable", boltpage.ErrDamaged)
	} else if s.pages.Truncated() {
		damage = fmt.Errorf("%w: the file is cut short", boltpage.ErrDamaged)
	}
	for i, name := range bucketNames {
		s.buckets[i], s.broken[i] = s.pages.Bucket(name)
		damage = cmp.Or(damage, s.broken[i])
	}
	value, _ := s.buckets[states].Get(stateKey, nil)
	st, ok := decodeState(value)
	if !ok {
		return cmp.Or(damage, errBadRow)
	}
	s.state = st
	return damage
}

// The methods below touch the mapping, and must run under [boltpage.Protect].

// current fails if the file was deleted, replaced or changed behind our back.
func (s *snapshot) current() error {
	info, err := s.file.Stat()
	if err != nil || !diskfs.Names(s.file.Name(), s.file) || uint64(info.Size()) < s.pages.Pages*boltpage.PageSize {
		return fmt.Errorf("%w: the file was deleted, replaced or cut short", boltpage.ErrDamaged)
	}
	if meta, intact := boltpage.ReadMeta(s.mapping); intact < 2 || meta != s.pages.Meta {
		return fmt.Errorf("%w: a meta page was overwritten", boltpage.ErrDamaged)
	}
	return nil
}

// row returns a checked row, and the unchecked data that follows it.
func (s *snapshot) row(t Table, key []byte) (r row, short []byte, err error) {
	if s.broken[t] != nil {
		return r, nil, s.broken[t]
	}
	value, err := s.buckets[t].Get(key, func(key, value []byte) bool {
		_, ok := decodeRow(t, key, value)
		return ok
	})
	if value == nil {
		return r, nil, cmp.Or(err, ErrAbsent)
	}
	r, ok := decodeRow(t, key, value)
	if !ok {
		return r, nil, errBadRow
	}
	return r, value[rowSize:], nil
}

// data copies a row's data, and checks the copy.
func (s *snapshot) data(r row, short []byte) ([]byte, error) {
	stored := short
	if r.body != 0 {
		var err error
		if stored, err = s.buckets[bodies].Get(bodyKey(r.body), nil); stored == nil {
			return nil, cmp.Or(err, errBadRow)
		}
	}
	buf := append([]byte{}, stored...)
	if xxhash.Sum64(buf) != r.dataSum {
		return nil, errBadData
	}
	return buf, nil
}

// walk visits the intact rows whose keys start with prefix, and returns the
// first damage that it passed.
func (s *snapshot) walk(t Table, prefix string, visit func(key string, r row, short []byte)) error {
	var rows int64
	var key []byte
	damage := s.broken[t]
	err := s.buckets[t].Walk([]byte(prefix), func(k, value []byte) {
		key = append(key[:0], k...)
		if r, ok := decodeRow(t, key, value); ok {
			rows++
			visit(string(key), r, value[rowSize:])
		} else {
			damage = errBadRow
		}
	})
	if err == nil && prefix == "" && rows != s.state.rows[t] {
		err = fmt.Errorf("%w: %d rows instead of %d", boltpage.ErrDamaged, rows, s.state.rows[t])
	}
	return cmp.Or(damage, err)
}

// audit checks every page and row.
func (s *snapshot) audit() error {
	if err := s.current(); err != nil {
		return err
	}
	guard, err := boltpage.NewGuard(s.pages)
	for _, name := range bucketNames {
		var b boltpage.Bucket
		if err == nil {
			b, err = s.pages.Bucket(name)
		}
		if err == nil {
			err = guard.All(b)
		}
	}
	for t := range Table(tableCount) {
		err = cmp.Or(err, s.walk(t, "", func(string, row, []byte) {}))
	}
	return cmp.Or(err, boltpage.Protect((&snapshot{mapping: s.mapping}).parse))
}
