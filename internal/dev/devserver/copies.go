package devserver

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/satchel/satchel/internal/format/release"
)

const (
	// Objects up to smallObject stay in memory while they total less than memoryBudget.
	smallObject  = 256 << 10
	memoryBudget = 64 << 20

	// retention is how long an object outlives its last use, for a game that is a
	// little behind, and for a file that is deleted and written anew.
	retention = time.Minute
)

var errChanged = errors.New("the file has changed since it was read")

// A copyStore holds verified copies of source files. Games are served only from here, so
// that a later save can neither put wrong bytes under a digest nor destroy the last good
// content. It is safe for concurrent use.
type copyStore struct {
	folder string
	flight singleflight.Group

	mu       sync.Mutex // guards byDigest, its values and inMemory
	byDigest map[release.Digest]*copied
	inMemory int64
}

type copied struct {
	data   []byte    // nil if it is on disk
	unused time.Time // since when; zero while it is in use
}

func newCopyStore(folder string) (*copyStore, error) {
	if err := os.RemoveAll(folder); err != nil { // a killed server's
		return nil, err
	}
	return &copyStore{folder: folder, byDigest: map[release.Digest]*copied{}}, os.MkdirAll(folder, 0o700)
}

func (v *copyStore) path(d release.Digest) string { return filepath.Join(v.folder, d.String()) }

func (v *copyStore) has(d release.Digest) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.byDigest[d] != nil
}

// keep copies an object from the file at source, unless it is here already.
func (v *copyStore) keep(o release.Object, source string) error {
	_, err, _ := v.flight.Do(string(o.SHA256[:]), func() (any, error) {
		if v.has(o.SHA256) {
			return nil, nil
		}
		return nil, v.copy(o, source)
	})
	return err
}

func (v *copyStore) copy(o release.Object, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return errChanged // the planner has just read it, and reports what it cannot
	}
	defer in.Close()
	v.mu.Lock()
	small := o.Size <= smallObject && v.inMemory < memoryBudget
	v.mu.Unlock()
	c := new(copied)
	if small {
		c.data = make([]byte, o.Size)
		if _, err := io.ReadFull(in, c.data); err != nil || release.Sum(c.data) != o.SHA256 {
			return errChanged
		}
	} else if err := v.write(o, in); err != nil {
		_ = os.Remove(v.path(o.SHA256))
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.byDigest[o.SHA256] = c
	v.inMemory += int64(len(c.data))
	return nil
}

func (v *copyStore) write(o release.Object, in io.Reader) error {
	out, err := os.Create(v.path(o.SHA256))
	if err != nil {
		return err
	}
	h := sha256.New()
	_, err = io.Copy(io.MultiWriter(out, h), io.LimitReader(in, o.Size))
	err = errors.Join(err, out.Close())
	if err == nil && release.Digest(h.Sum(nil)) != o.SHA256 {
		return errChanged
	}
	return err
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func (v *copyStore) open(d release.Digest) (io.ReadSeekCloser, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch c := v.byDigest[d]; {
	case c == nil:
		return nil, fs.ErrNotExist
	case c.data != nil:
		return memoryFile{bytes.NewReader(c.data)}, nil
	}
	f, err := os.Open(v.path(d))
	if err != nil {
		delete(v.byDigest, d) // a cache cleaner took it, so it is copied again
		return nil, err
	}
	return f, nil
}

func (v *copyStore) read(o release.Object) ([]byte, error) {
	f, err := v.open(o.SHA256)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, o.Size)
	_, err = io.ReadFull(f, data)
	return data, err
}

// sweep deletes the copies that the index has not named for a while.
func (v *copyStore) sweep(x *release.Index, now time.Time) {
	used := make(map[release.Digest]bool, len(x.Concepts))
	for _, c := range x.Concepts {
		for _, variant := range c.Variants {
			used[variant.SHA256] = true
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for d, c := range v.byDigest {
		switch {
		case used[d]:
			c.unused = time.Time{}
		case c.unused.IsZero():
			c.unused = now
		case now.Sub(c.unused) > retention && (c.data != nil || os.Remove(v.path(d)) == nil):
			v.inMemory -= int64(len(c.data))
			delete(v.byDigest, d)
		}
	}
}
