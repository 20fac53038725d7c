package devserver

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/satchel/satchel/internal/format/release"
)

const (
	// Objects up to smallObject are appended to one file, and stay until the server ends.
	// Making a file for each would take most of the time of a start.
	smallObject = 256 << 10

	// retention is how long a larger object outlives its last use, for a game that is a
	// little behind, and for a file that is deleted and written anew.
	retention = time.Minute
)

var errChanged = errors.New("the file has changed since it was read")

// A copyStore holds verified copies of source files. Games are served only from here, so
// that a later save can neither put wrong bytes under a digest nor destroy the last good
// content. It is safe for concurrent use.
type copyStore struct {
	folder    string
	small     *os.File
	smallSize atomic.Int64
	flight    singleflight.Group

	mu       sync.Mutex // guards byDigest
	byDigest map[release.Digest]copied
}

type copied struct {
	size   int64
	offset int64 // of a small object, in their file
	unused int64 // since when a larger object is, in Unix seconds; zero while it is in use
}

func newCopyStore(folder string) (*copyStore, error) {
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o700)); err != nil { // a killed server leaves its copies
		return nil, err
	}
	small, err := os.Create(filepath.Join(folder, "small"))
	return &copyStore{folder: folder, small: small, byDigest: map[release.Digest]copied{}}, err
}

func (v *copyStore) close() error {
	_ = v.small.Close() // it is deleted next
	return os.RemoveAll(v.folder)
}

func (v *copyStore) path(d release.Digest) string { return filepath.Join(v.folder, d.String()) }

func (v *copyStore) has(d release.Digest) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, ok := v.byDigest[d]
	return ok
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
	c := copied{size: o.Size}
	if o.Size <= smallObject {
		c.offset, err = v.appendSmall(o, in)
	} else {
		err = v.write(o, in)
	}
	if err != nil {
		_ = os.Remove(v.path(o.SHA256))
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.byDigest[o.SHA256] = c
	return nil
}

var smallBuffers = sync.Pool{New: func() any { return new([smallObject]byte) }}

func (v *copyStore) appendSmall(o release.Object, in io.Reader) (offset int64, err error) {
	buffer := smallBuffers.Get().(*[smallObject]byte)
	defer smallBuffers.Put(buffer)
	data := buffer[:o.Size]
	if _, err := io.ReadFull(in, data); err != nil || release.Sum(data) != o.SHA256 {
		return 0, errChanged
	}
	offset = v.smallSize.Add(o.Size) - o.Size
	_, err = v.small.WriteAt(data, offset)
	return offset, err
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

type nopCloser struct{ io.ReadSeeker }

func (nopCloser) Close() error { return nil }

func (v *copyStore) open(d release.Digest) (io.ReadSeekCloser, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch c, ok := v.byDigest[d]; {
	case !ok:
		return nil, fs.ErrNotExist
	case c.size <= smallObject:
		return nopCloser{io.NewSectionReader(v.small, c.offset, c.size)}, nil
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

// sweep deletes the larger copies that the index has not named for a while.
func (v *copyStore) sweep(x *release.Index, now time.Time) {
	used := map[release.Digest]bool{}
	for _, c := range x.Concepts {
		for _, variant := range c.Variants {
			if variant.Size > smallObject {
				used[variant.SHA256] = true
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for d, c := range v.byDigest {
		switch {
		case c.size <= smallObject:
		case used[d]:
			v.byDigest[d] = copied{size: c.size}
		case c.unused == 0:
			v.byDigest[d] = copied{size: c.size, unused: now.Unix()}
		case now.Sub(time.Unix(c.unused, 0)) > retention && os.Remove(v.path(d)) == nil:
			delete(v.byDigest, d)
		}
	}
}
