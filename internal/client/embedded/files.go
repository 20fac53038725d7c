// Package embedded reads the baked files: the index and the core assets that a game
// carries in its binary.
package embedded

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/release"
)

// ErrChanged means that the baked index is not the one that its head names.
var ErrChanged = errors.New("it does not match " + release.BakedHead + ": bake it again, and keep version control from changing line endings")

// Files is a baked folder. It is safe for concurrent use, and a nil one is empty.
type Files struct {
	fsys fs.FS

	// Head is set if satchel bake wrote the folder.
	Head *release.Head

	indexName string
	digests   sync.Map // file name to cache.Digest
	bySize    func() map[int64][]string
}

// Open finds the index in fsys, or in its only folder, as an embed.FS has it.
// remoteName is the file name in the index's URL.
func Open(fsys fs.FS, remoteName string) (*Files, error) {
	names := []string{release.BakedHead, remoteName, "index.json", "manifest.json"}
	for range 16 {
		for _, name := range names {
			if info, err := fs.Stat(fsys, name); err == nil && !info.IsDir() {
				return open(fsys, name)
			}
		}
		entries, err := fs.ReadDir(fsys, ".")
		if err != nil || len(entries) != 1 || !entries[0].IsDir() {
			break
		}
		if fsys, err = fs.Sub(fsys, entries[0].Name()); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the baked files hold no index: want the output of satchel bake, an index.json or a manifest.json")
}

func open(fsys fs.FS, name string) (*Files, error) {
	f := &Files{fsys: fsys, indexName: name}
	f.bySize = sync.OnceValue(f.listBySize)
	if name != release.BakedHead {
		return f, nil
	}
	data, err := fs.ReadFile(fsys, name)
	if err == nil {
		f.Head, err = release.DecodeHead(data)
	}
	if err != nil {
		return nil, fmt.Errorf("baked %s: %w", name, err)
	}
	// Hashing a large index would hold the game up, and what changes a file by accident changes its size.
	index := f.Head.Indexes[len(f.Head.Indexes)-1]
	f.indexName = release.BakedPath(index.SHA256)
	info, err := fs.Stat(fsys, f.indexName)
	if err == nil && info.Size() != index.Size {
		err = ErrChanged
	}
	if err != nil {
		return nil, fmt.Errorf("the baked index: %w", err)
	}
	return f, nil
}

// Loose returns files that have no index, such as a mod's.
func Loose(fsys fs.FS) *Files { return &Files{fsys: fsys} }

// IndexDigest returns the digest of the base index.
func (f *Files) IndexDigest() (cache.Digest, error) {
	if f.Head != nil {
		return cache.Digest(f.Head.Indexes[len(f.Head.Indexes)-1].SHA256), nil
	}
	return f.Digest(f.indexName)
}

// ReadIndex returns the text of the base index.
func (f *Files) ReadIndex() ([]byte, error) { return fs.ReadFile(f.fsys, f.indexName) }

// A File is one baked file.
type File struct {
	Name string
	Size int64
}

// ByName returns the file at a slash-separated path, in either Unicode form.
func (f *Files) ByName(name string) (File, bool) {
	if f == nil {
		return File{}, false
	}
	name = strings.TrimPrefix(path.Clean("/"+name), "/")
	for _, name := range slices.Compact([]string{name, lean.NFC.String(name), lean.NFD.String(name)}) {
		if info, err := fs.Stat(f.fsys, name); err == nil && !info.IsDir() {
			return File{name, info.Size()}, true
		}
	}
	return File{}, false
}

// ByDigest returns a file with that content, whatever its name. size may be -1.
// Each file that could be it is hashed once.
func (f *Files) ByDigest(d cache.Digest, size int64) (File, bool) {
	if f == nil {
		return File{}, false
	}
	matches := func(name string) bool {
		got, err := f.Digest(name)
		return err == nil && got == d
	}
	if f.Head != nil {
		file, ok := f.ByName(release.BakedPath(release.Digest(d)))
		return file, ok && matches(file.Name)
	}
	sizes := f.bySize()
	if size >= 0 {
		sizes = map[int64][]string{size: sizes[size]}
	}
	for size, names := range sizes {
		if i := slices.IndexFunc(names, matches); i >= 0 {
			return File{names[i], size}, true
		}
	}
	return File{}, false
}

func (f *Files) listBySize() map[int64][]string {
	sizes := map[int64][]string{}
	// What cannot be listed is downloaded instead.
	_ = fs.WalkDir(f.fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				sizes[info.Size()] = append(sizes[info.Size()], name)
			}
		}
		return nil
	})
	return sizes
}

// Digest returns a file's SHA-256.
func (f *Files) Digest(name string) (cache.Digest, error) {
	if d, ok := f.digests.Load(name); ok {
		return d.(cache.Digest), nil
	}
	file, err := f.fsys.Open(name)
	if err != nil {
		return cache.Digest{}, err
	}
	defer file.Close()
	h := sha256.New()
	for {
		if _, err := io.CopyN(h, file, pace.Slice); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return cache.Digest{}, err
		}
		pace.Yield()
	}
	d := cache.Digest(h.Sum(nil))
	f.digests.Store(name, d)
	return d, nil
}

// IsPinned reports whether the game must never leave the baked index.
func (f *Files) IsPinned() bool { return f != nil && f.Head != nil && f.Head.Pinned }
