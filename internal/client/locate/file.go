package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// maxTemporaryCopy is the size of a baked file above which Path takes it from the cache, so that it is copied only once.
const maxTemporaryCopy = 1 << 20

// A File is an open copy that cannot be evicted, and that downloads itself again
// if a read meets damage. A streamed one downloads itself whole if it cannot be read in
// pieces. It is safe for concurrent use.
type File struct {
	locator *Locator
	ctx     context.Context // ends the downloads that reads wait for
	view    *view.View
	concept string
	copy    Copy
	access  Access
	release func()

	moveToCache sync.Once
	failing     atomic.Bool // a read has failed, and none has succeeded since

	mu     sync.Mutex
	object cache.Object // nil once closed
}

// Open returns a concept's content as a file.
func (l *Locator) Open(ctx context.Context, v *view.View, concept string, a Access) (*File, error) {
	o, c, err := access(ctx, l, v, concept, a, (*Locator).openCopy)
	if err != nil {
		return nil, err
	}
	return &File{locator: l, ctx: l.group.Context(), view: v, concept: concept, copy: c, access: a, object: o, release: l.cache.Hold(c.Digest)}, nil
}

// OpenFrom is Open for a copy that Get or GetStream returned. It leaves [File.Hold] to a caller who
// keeps the file: an open one stays readable anyway, and a hold costs more than decoding a small one.
func (l *Locator) OpenFrom(ctx context.Context, v *view.View, concept string, c Copy) (*File, error) {
	if c.stream != nil {
		return l.openStream(ctx, v, concept, c), nil
	}
	f := &File{locator: l, ctx: l.group.Context(), view: v, concept: concept, copy: c, access: Access{Class: transport.Urgent}, release: func() {}}
	var err error
	f.object, _, err = l.openCopy(c)
	if errors.Is(err, cache.ErrMissing) {
		f.object, err = f.downloadAgain(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Hold keeps the file's content in the cache until Close.
func (f *File) Hold() { f.hold(f.copy.Digest) }

func (f *File) hold(d cache.Digest) {
	release := f.locator.cache.Hold(d)
	f.mu.Lock()
	defer f.mu.Unlock()
	if before := f.release; f.object != nil {
		f.release = func() { before(); release() }
	} else {
		release()
	}
}

// downloadAgain downloads the file's content after a read has failed.
func (f *File) downloadAgain(ctx context.Context, cause error) (cache.Object, error) {
	var damage error
	if !errors.Is(cause, download.ErrNeedsWhole) {
		damage = f.locator.noteDamage(f.concept, cause)
	}
	o, c, err := getAndRead(ctx, f.locator, f.view, f.concept, f.access, (*Locator).openCopy, damage)
	if err != nil {
		return nil, err
	}
	if c.Digest != f.copy.Digest { // the reader may hold bytes of the old one
		_ = o.Close()
		return nil, fmt.Errorf("%w, and the content has changed since: open it again", cmp.Or(damage, cause))
	}
	return o, nil
}

// use runs a read, and runs it again on a new download if it meets damage.
func (f *File) use(read func(cache.Object) error) error {
	for try := 1; ; try++ {
		o := f.current()
		if o == nil {
			return fs.ErrClosed
		}
		err := read(o)
		if err == nil || try == maxTries {
			return f.report(err)
		}
		if f.current() != o {
			continue
		}
		if !errors.Is(err, cache.ErrMissing) && !errors.Is(err, download.ErrNeedsWhole) {
			return f.report(err)
		}
		replacement, err := f.downloadAgain(f.ctx, err)
		if err != nil {
			return err
		}
		f.replace(o, replacement)
	}
}

// report returns a read's error, and emits an event for the first of a run of failures.
func (f *File) report(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		f.failing.Store(false)
	case f.ctx.Err() == nil && !f.failing.Swap(true):
		f.locator.events.Fail(f.concept, err)
	}
	return err
}

func (f *File) current() cache.Object {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.object
}

// replace makes the file read from another object, unless it has been closed or given one meanwhile.
func (f *File) replace(old, other cache.Object) {
	f.mu.Lock()
	if f.object == old && old != nil {
		f.object, other = other, old
	}
	f.mu.Unlock()
	_ = other.Close() // whichever of the two is not in use
}

// IsStream reports whether the file was opened before its content had arrived.
func (f *File) IsStream() bool { return f.copy.stream != nil }

// Size returns the content's length.
func (f *File) Size() int64 { return f.copy.Size }

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.use(func(o cache.Object) error {
		n, err = o.ReadAt(p, offset)
		return err
	})
	return n, err
}

// Bytes returns the whole content.
func (f *File) Bytes() (data []byte, err error) {
	err = f.use(func(o cache.Object) error {
		data, err = o.Bytes()
		return err
	})
	return data, err
}

// Path returns a location that holds the content until Close.
func (f *File) Path() (path string, err error) {
	f.moveToCache.Do(func() {
		if f.copy.files != nil && f.copy.Size > maxTemporaryCopy && !f.locator.volatile {
			f.useCachedCopy()
		}
	})
	err = f.use(func(o cache.Object) error {
		path, err = o.Path()
		return err
	})
	return path, err
}

// useCachedCopy makes a baked file read from the cache, where it is copied if it is not yet. Should
// that fail, as for want of free room, the file stays as it is.
func (f *File) useCachedCopy() {
	l := f.locator
	digest, err := f.copy.files.Digest(f.copy.name)
	if err != nil {
		return
	}
	f.hold(digest)
	turn, err := l.cache.Lease(f.ctx, retention.ByDigest(digest), transport.Urgent)
	if err != nil {
		return
	}
	defer turn.Release()
	room := l.cache.NewReservation(l.quota)
	defer room.Release()
	if !l.cache.Has(digest) && room.TakeFree(f.copy.Size, time.Now()) {
		_, _, _ = l.store(io.NewSectionReader(f, 0, f.copy.Size)) // if that fails, so does Open
	}
	if cached, err := l.cache.Open(digest); err == nil {
		f.replace(f.current(), cached)
	}
}

// Close releases the file. It may be called more than once.
func (f *File) Close() error {
	f.mu.Lock()
	o := f.object
	f.object = nil
	f.mu.Unlock()
	if o == nil {
		return nil
	}
	f.release()
	return o.Close()
}

// Digest returns the SHA-256 of what a concept's best variant gives. If the index
// does not say, it reads the content.
func (l *Locator) Digest(ctx context.Context, v *view.View, concept string) (cache.Digest, error) {
	if c, ok := overridden(v, concept); ok {
		return c.Digest, nil
	}
	best, err := v.Resolver.Resolve(concept)
	if err != nil {
		return cache.Digest{}, err
	}
	if digest, ok := best.Digest(); ok {
		return digest, nil
	}
	f, err := l.Open(ctx, v, concept, Access{Class: transport.Normal})
	if err != nil {
		return cache.Digest{}, err
	}
	defer f.Close()
	if f.copy.files == nil {
		return f.copy.Digest, nil
	}
	return f.copy.files.Digest(f.copy.name)
}

// Scale returns the scale of the variant that the file is.
func (f *File) Scale() float64 { return f.view.ScaleOf(f.concept, f.copy.Digest) }
