// Package overrides holds the files that replace or add concepts: a game's mods, and
// above them what a tool has pushed.
package overrides

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/embedded"
)

// A File stands in a concept's place.
type File struct {
	Layer  string // names where it is from
	Digest cache.Digest
	Size   int64

	// Files and Name find a mod's file. A pushed one has neither, and is in the cache.
	Files *embedded.Files
	Name  string
}

// A layer maps concepts to functions that describe their files. It never changes.
type layer map[string]func() (File, bool)

// Layers is a loader's overrides. It is safe for concurrent use, and a nil one has none.
// Its methods may wait for the disk.
type Layers struct {
	mods   func() []layer
	stack  atomic.Pointer[stack] // once it has been needed
	hasAny atomic.Bool

	mu       sync.Mutex // orders the changes to stack, and guards the fields below
	pushed   layer
	releases map[string]func()
}

type stack struct {
	layers   []layer  // the first that has a concept wins
	concepts []string // of them all, sorted
}

// New returns the layers of some mods, which it lists when they are first needed.
func New(mods []fs.FS, log *slog.Logger) *Layers {
	mods = slices.Clone(mods)
	l := &Layers{releases: map[string]func(){}}
	l.hasAny.Store(len(mods) > 0)
	l.mods = sync.OnceValue(func() (layers []layer) {
		for i, fsys := range mods {
			layers = append(layers, list(fsys, nameOf(fsys, i), log))
		}
		return layers
	})
	return l
}

// nameOf returns the folder of an os.DirFS, what a file system calls itself, or else its place in the configuration.
func nameOf(fsys fs.FS, i int) string {
	if _, named := fsys.(fmt.Stringer); named || reflect.TypeOf(fsys).Kind() == reflect.String {
		return fmt.Sprint(fsys)
	}
	return fmt.Sprintf("Overrides[%d]", i)
}

// list leaves out hidden files, as a build does. A mod that is absent or unreadable has no files.
func list(fsys fs.FS, name string, log *slog.Logger) layer {
	files := layer{}
	_ = fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error { // it returns only SkipDir
		switch hidden := err == nil && path != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			log.Info("a folder of overrides cannot be read", "override", name, "error", err)
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case !entry.IsDir() && !hidden:
			files[index.Normalize(path)] = (&modFile{fsys: fsys, layer: name, path: path}).describe
		}
		return nil
	})
	return files
}

// A modFile is hashed when it is first needed, and again after each edit.
type modFile struct {
	fsys        fs.FS
	layer, path string

	mu       sync.Mutex // guards the fields below
	last     File
	modified time.Time
}

func (m *modFile) describe() (File, bool) {
	info, err := fs.Stat(m.fsys, m.path)
	if err != nil || !info.Mode().IsRegular() {
		return File{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.Files == nil || m.last.Size != info.Size() || !m.modified.Equal(info.ModTime()) {
		files := embedded.Loose(m.fsys)
		digest, err := files.Digest(m.path)
		if err != nil {
			return File{}, false
		}
		m.last, m.modified = File{m.layer, digest, info.Size(), files, m.path}, info.ModTime()
	}
	return m.last, true
}

// IsEmpty reports whether there can be no override. It never waits.
func (l *Layers) IsEmpty() bool { return l == nil || !l.hasAny.Load() }

func (l *Layers) current() *stack {
	if l.IsEmpty() {
		return &stack{}
	}
	if s := l.stack.Load(); s != nil {
		return s
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.restack()
}

// restack needs the lock.
func (l *Layers) restack() *stack {
	s := &stack{layers: append([]layer{l.pushed}, l.mods()...)}
	for _, files := range s.layers {
		s.concepts = slices.AppendSeq(s.concepts, maps.Keys(files))
	}
	slices.Sort(s.concepts)
	s.concepts = slices.Compact(s.concepts)
	l.stack.Store(s)
	l.hasAny.Store(len(s.concepts) > 0)
	return s
}

// Concepts returns the overridden concepts, sorted. The caller must not change the list.
func (l *Layers) Concepts() []string { return l.current().concepts }

// Under returns the overridden concepts in a folder and below. The root is ".".
func (l *Layers) Under(folder string) []string {
	all := l.Concepts()
	if folder != "." {
		folder = index.Normalize(folder)
		from, _ := slices.BinarySearch(all, folder+"/")
		to, _ := slices.BinarySearch(all, folder+"0") // the byte after the slash
		all = all[from:to]
	}
	return slices.Clone(all)
}

// Neighbours returns the overridden concepts beside and below those of some concepts that are
// overridden. No build has seen what a mod's file depends on, and those are what it is likely to.
func (l *Layers) Neighbours(concepts []string) (all []string) {
	seen := map[string]bool{}
	for _, concept := range concepts {
		if folder := path.Dir(concept); !seen[folder] && l.Has(concept) {
			seen[folder] = true
			all = append(all, l.Under(folder)...)
		}
	}
	return all
}

// Has reports whether a layer lists a concept. It reads no file.
func (l *Layers) Has(concept string) bool {
	if l.IsEmpty() {
		return false
	}
	_, found := slices.BinarySearch(l.Concepts(), index.Normalize(concept))
	return found
}

// Find returns the file that overrides a concept, if one does.
func (l *Layers) Find(concept string) (File, bool) {
	if l.IsEmpty() {
		return File{}, false
	}
	concept = index.Normalize(concept)
	for _, files := range l.current().layers {
		if describe := files[concept]; describe != nil {
			if f, ok := describe(); ok {
				return f, true
			}
		}
	}
	return File{}, false
}

// Pushed returns the concepts that a tool has overridden, sorted.
func (l *Layers) Pushed() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.pushed))
}

// Push puts a cached object above all mods, and calls release when that ends. A nil release ends it.
func (l *Layers) Push(concept string, digest cache.Digest, size int64, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.releases[concept]; old != nil {
		old()
	}
	pushed := layer{}
	maps.Copy(pushed, l.pushed)
	delete(pushed, concept)
	if l.releases[concept] = release; release != nil {
		pushed[concept] = func() (File, bool) { return File{Layer: "push", Digest: digest, Size: size}, true }
	}
	l.pushed = pushed
	l.restack()
}
