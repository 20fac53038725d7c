package loader

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// Bytes returns a concept's verified content, in a slice that the caller owns. It
// downloads what is not local, and sends for the concept's dependencies without
// waiting for them.
func (l *Loader) Bytes(ctx context.Context, concept string, options ...Option) ([]byte, error) {
	return blocking(ctx, l, concept, options, (*locate.Locator).Read)
}

// Open is like [Loader.Bytes] for content too large to hold in memory. It returns
// once the whole of it is in the cache and verified. The caller must close the file.
//
// With [Stream] it returns without waiting for the content, and ctx also governs the
// file's reads: once it has ended, those that need the network fail.
func (l *Loader) Open(ctx context.Context, concept string, options ...Option) (*File, error) {
	open := openWhole
	if newRequest(Urgent, options).stream {
		open = l.openStream(ctx)
	}
	return blocking(ctx, l, concept, options, open)
}

var openWhole reader[*File] = func(l *locate.Locator, ctx context.Context, v *view.View, concept string, a locate.Access) (*File, error) {
	f, err := l.Open(ctx, v, concept, a)
	if err != nil {
		return nil, err
	}
	return newFile(concept, f), nil
}

// openStream returns a reader whose files stream until ctx ends, which may be long after the call.
func (l *Loader) openStream(ctx context.Context) reader[*File] {
	return func(locator *locate.Locator, call context.Context, v *view.View, concept string, a locate.Access) (*File, error) {
		stream, ok := locator.OpenStream(ctx, v, concept, a.Class)
		if !ok {
			return openWhole(locator, call, v, concept, a)
		}
		f := newFile(concept, stream)
		// An open file cannot move to a newer index, which gives it another size. It fails here if it is to fail.
		if l.indexes.MayBePruned(v, concept) {
			if err := l.tryRead(call, stream); download.MayHaveLeft(err) {
				_ = f.Close() // only read
				return nil, err
			}
		}
		f.failed = func(err error) { l.indexes.AfterPrune(ctx, v, view.Selection{}, err) } // for the next one
		return f, nil
	}
}

// refusalTime is ample for a short answer, such as that the host lacks a file.
const refusalTime = 2 * time.Second

// tryRead returns the error of a stream's first read, if that comes soon.
func (l *Loader) tryRead(ctx context.Context, stream *locate.File) error {
	ctx, done := context.WithCancelCause(ctx)
	defer done(nil)
	l.group.Go(func() {
		_, err := stream.ReadAt(make([]byte, 1), 0)
		done(err)
	})
	workers.Sleep(ctx, refusalTime, nil)
	return context.Cause(ctx)
}

// Path returns the name of a verified file with a concept's content, or in a browser
// a blob URL, for an engine or a video player that wants a location. The name ends as the
// concept's does, and is valid until release is called or the loader closes. The file must
// not be changed. For a file with its neighbours, see [Loader.Folder]. A baked file of
// more than 1 MiB is copied into the cache for this, once, if that has room.
func (l *Loader) Path(ctx context.Context, concept string, options ...Option) (location string, release func(), err error) {
	f, err := blocking(ctx, l, concept, options, (*locate.Locator).Open)
	if err != nil {
		return "", nil, err
	}
	var unlink func()
	if location, err = f.Path(); err == nil {
		location, unlink, err = l.files.Rename(location, index.Normalize(concept))
	}
	if err != nil {
		_ = f.Close() // only read
		return "", nil, view.ForConcept(concept, err)
	}
	return location, l.untilClose(func() { unlink(); _ = f.Close() }), nil
}

type reader[T any] func(*locate.Locator, context.Context, *view.View, string, locate.Access) (T, error)

// blocking reads a concept from the current view.
func blocking[T any](ctx context.Context, l *Loader, concept string, options []Option, read reader[T]) (result T, err error) {
	r := newRequest(Urgent, options)
	if r.slot != "" {
		var leave func()
		ctx, leave = l.latest.enter(ctx, r.slot)
		defer leave()
	}
	if l.isClosed() {
		return result, view.ForConcept(concept, ErrClosed)
	}
	if ctx.Err() != nil {
		return result, view.ForConcept(concept, context.Cause(ctx))
	}
	ctx = l.events.StartRequest(ctx)
	access := locate.Access{Class: r.priority.class()}
	early := l.indexes.EarlyView()
	if early != nil {
		result, err = read(l.locator, ctx, early, concept, access)
		if err == nil {
			l.indexes.NoteRead(early)
			return result, nil
		}
	}
	// There is no index yet, or this one may be about to give way to one that does better.
	v, viewErr := l.indexes.View(ctx, view.Selection{})
	if viewErr != nil {
		return result, view.ForConcept(concept, viewErr)
	}
	if v == early {
		v = l.indexes.Newer(ctx, v, concept, err)
	}
	for ; v != nil; v = l.indexes.Newer(ctx, v, concept, err) {
		if result, err = read(l.locator, ctx, v, concept, access); err == nil {
			l.indexes.NoteRead(v)
		}
	}
	return result, view.ForConcept(concept, err)
}

// A File is a concept's content, open for reading. It cannot be evicted until it is
// closed. Every read is verified; one that meets damage downloads the content again.
//
// ReadAt may be called concurrently. Read and Seek share one position.
type File struct {
	name    string
	file    *locate.File
	section *io.SectionReader
	failed  func(error) // hears of a read that has
}

func newFile(name string, f *locate.File) *File {
	return &File{name, f, io.NewSectionReader(f, 0, f.Size()), func(error) {}}
}

// Read implements [io.Reader].
func (f *File) Read(p []byte) (int, error) {
	n, err := f.section.Read(p)
	return n, f.blame(err)
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, f.blame(fs.ErrInvalid)
	}
	n, err := f.section.ReadAt(p, offset)
	return n, f.blame(err)
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) { return f.section.Seek(offset, whence) }

// Size returns the content's length in bytes.
func (f *File) Size() int64 { return f.section.Size() }

// Stat implements [fs.File].
func (f *File) Stat() (fs.FileInfo, error) {
	return fileInfo{name: path.Base(f.name), size: f.Size()}, nil
}

// Close releases the file, and ends the reads of a stream that are waiting. It may be called more than once.
func (f *File) Close() error { return f.file.Close() }

func (f *File) blame(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	f.failed(err)
	return &fs.PathError{Op: "read", Path: f.name, Err: err}
}
