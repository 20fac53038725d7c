package loader

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// FS returns a file system in which each concept is a file, and the slashes in their
// names make folders. Its files are [*File]s.
//
// Opening a file blocks as [Loader.Open] does. Stat, ReadDir and "does not exist" come
// from the index and cost no request; where the index gives no size, it is 0 until the
// asset is cached. A concept with no variant for the profile does not exist.
//
// The file system binds to the index and the profile at its first use, and stays with them
// for as long as they can serve. Call FS again to see later ones. It moves to the newest index
// only for a file that its own lacks, or whose content has left the host.
func (l *Loader) FS() fs.FS { return &conceptFS{l: l} }

// CachedFS is like [Loader.FS], but holds only what is cached or baked, and downloads
// nothing. Only at a start after a crash, or of a new client version, may it wait for the host.
// Opening anything else fails with an error that matches both [fs.ErrNotExist] and [ErrNotCached].
func (l *Loader) CachedFS() fs.FS { return &conceptFS{l: l, cachedOnly: true} }

// StreamFS is like [Loader.FS], but opens its files with [Stream].
func (l *Loader) StreamFS() fs.FS { return &conceptFS{l: l, stream: true} }

type conceptFS struct {
	l          *Loader
	cachedOnly bool
	stream     bool
	scope      *handles.Scope // if the view is a scope's
	bound      atomic.Pointer[binding]
}

// A binding keeps a view's index in use until it is unreachable, since a file system has no Close.
type binding struct{ *view.View }

// move binds the file system to a view, unless another call has moved it from old. It returns the view that holds.
func (f *conceptFS) move(old *binding, v *view.View) *view.View {
	if b := (&binding{v}); f.bound.CompareAndSwap(old, b) {
		runtime.AddCleanup(b, func(done func()) { done() }, f.l.indexes.Use(v))
	}
	return f.bound.Load().View
}

type notCachedError struct{}

func (notCachedError) Error() string { return ErrNotCached.Error() }
func (notCachedError) Is(target error) bool {
	return target == ErrNotCached || target == fs.ErrNotExist
}

func (f *conceptFS) context() context.Context {
	if f.scope != nil {
		return f.scope.Context()
	}
	return f.l.group.Context()
}

// view checks a name, and returns the view in which to look for it. movedOn says that an earlier one has failed.
func (f *conceptFS) view(name string, movedOn bool) (*view.View, error) {
	switch {
	case !fs.ValidPath(name):
		return nil, fs.ErrInvalid
	case strings.Contains(name, `\`) || strings.TrimSpace(name) != name:
		return nil, fs.ErrNotExist // a lookup would forgive these, and a file system must not
	case f.l.isClosed():
		return nil, ErrClosed
	case f.scope != nil && movedOn:
		return f.scope.View(f.context())
	case f.scope != nil:
		return f.scope.ViewOnShow(f.context())
	}
	if b := f.bound.Load(); b != nil {
		if unlocked := b.UnlockedAs(f.l.indexes.TryView()); unlocked != nil {
			return f.move(b, unlocked), nil
		}
		return b.View, nil
	}
	if f.cachedOnly {
		if v := f.l.indexes.CachedView(); v != nil {
			return f.move(nil, v), nil
		}
		return nil, notCachedError{}
	}
	v, err := f.l.indexes.View(f.context(), view.Selection{})
	if err != nil {
		return nil, err
	}
	return f.move(nil, v), nil
}

// moveOn is for a name that has failed with err in a view. It reports whether the file
// system has moved to a newer index, which may do better.
func (f *conceptFS) moveOn(v *view.View, name string, err error) bool {
	if f.cachedOnly {
		return false
	}
	if f.scope != nil {
		return f.scope.MoveOn(f.context(), v, name, err)
	}
	newer := f.l.indexes.Newer(f.context(), v, name, err)
	if b := f.bound.Load(); newer != nil && b.View == v {
		f.move(b, newer)
	}
	return newer != nil
}

// size returns a file's size, or says why there is no such file.
func (f *conceptFS) size(v *view.View, name string) (int64, error) {
	if name == "." { // the root, whatever the index says
		return 0, fs.ErrNotExist
	}
	variant, err := v.Resolver.Resolve(name)
	if overridden := v.Overrides.Has(name); err != nil && !overridden {
		return 0, fs.ErrNotExist
	} else if !overridden && !f.cachedOnly && variant.Size() >= 0 {
		return variant.Size(), nil
	}
	if f.cachedOnly {
		f.l.locator.JoinIfInPieces(v, name)
	}
	c, ok := f.l.locator.LocalOrStandIn(v, name)
	if !ok && err != nil { // a mod's file has been deleted
		return 0, fs.ErrNotExist
	}
	if !ok && f.cachedOnly {
		return 0, notCachedError{}
	}
	return c.Size, nil
}

// use runs an operation on a file, or on a folder if there is no such file.
func use[T any](f *conceptFS, op, name string, file func(v *view.View, size int64) (T, error), dir func(*view.View) (T, error)) (result T, err error) {
	try := func(v *view.View) (result T, err error) {
		if f.scope != nil {
			done := f.scope.Reading(v, name)
			defer func() { done(err == nil && (op == "open" || op == "read")) }()
		}
		size, err := f.size(v, name)
		if err == nil {
			f.l.indexes.NoteRead(v)
			return file(v, size)
		} else if f.isDir(v, name) {
			return dir(v)
		}
		return result, err
	}
	var v *view.View
	for again := true; again; again = err != nil && v != nil && f.moveOn(v, name, err) {
		if v, err = f.view(name, v != nil); err == nil {
			result, err = try(v)
		}
	}
	if errors.Is(err, transport.ErrNotFound) && v != nil && v.Index.Kind() != index.Built {
		err = errors.Join(err, fs.ErrNotExist) // only the host knew
	}
	if err != nil {
		err = &fs.PathError{Op: op, Path: name, Err: err}
	}
	return result, err
}

func (f *conceptFS) access() locate.Access {
	return locate.Access{Class: transport.Urgent, CachedOnly: f.cachedOnly}
}

func (f *conceptFS) Open(name string) (fs.File, error) {
	return use(f, "open", name, func(v *view.View, _ int64) (fs.File, error) {
		open := openWhole
		if f.stream {
			open = f.l.openStream(f.context())
		}
		file, err := open(f.l.locator, f.l.events.StartRequest(f.context()), v, name, f.access())
		if err != nil {
			return nil, err
		}
		return file, nil
	}, func(v *view.View) (fs.File, error) {
		return &dirFile{name: name, list: func() []fs.DirEntry { return f.list(v, name) }}, nil
	})
}

func (f *conceptFS) ReadFile(name string) ([]byte, error) {
	return use(f, "read", name, func(v *view.View, _ int64) ([]byte, error) {
		return f.l.locator.Read(f.l.events.StartRequest(f.context()), v, name, f.access())
	}, func(*view.View) ([]byte, error) { return nil, errIsDir })
}

func (f *conceptFS) Stat(name string) (fs.FileInfo, error) {
	return use(f, "stat", name, func(_ *view.View, size int64) (fs.FileInfo, error) {
		return fileInfo{name: path.Base(name), size: size}, nil
	}, func(*view.View) (fs.FileInfo, error) { return fileInfo{name: path.Base(name), dir: true}, nil })
}

func (f *conceptFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return use(f, "readdir", name, func(*view.View, int64) ([]fs.DirEntry, error) {
		return nil, errors.New("not a folder")
	}, func(v *view.View) ([]fs.DirEntry, error) { return f.list(v, name), nil })
}

func dirPrefix(dir string) string {
	if dir == "." {
		return ""
	}
	return index.Normalize(dir) + "/"
}

// nextFile returns the first file under prefix whose name is not before from.
func (f *conceptFS) nextFile(v *view.View, prefix, from string) (string, bool) {
	for name := range v.Concepts(from) {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if _, err := f.size(v, name); err == nil && fs.ValidPath(name) {
			return name, true
		}
	}
	return "", false
}

func (f *conceptFS) isDir(v *view.View, name string) bool {
	_, found := f.nextFile(v, dirPrefix(name), dirPrefix(name))
	return found || name == "."
}

// list jumps over each subfolder, so it costs what it returns and not what lies below.
func (f *conceptFS) list(v *view.View, dir string) []fs.DirEntry {
	var entries []fs.DirEntry
	prefix := dirPrefix(dir)
	for name, ok := f.nextFile(v, prefix, prefix); ok; {
		child, _, isDir := strings.Cut(name[len(prefix):], "/")
		entries = append(entries, dirEntry{f, v, prefix + child, isDir})
		after := name + "\x00"
		if isDir {
			after = prefix + child + "0" // the byte after the slash
		}
		name, ok = f.nextFile(v, prefix, after)
	}
	// Where "a" and "a/b" are both concepts, the file comes first and hides the folder.
	lean.SortStableFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(entries, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() })
}
