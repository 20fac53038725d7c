//go:build !js

package cache

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// A faultFS works on real files, can fail any change, and tracks what would
// survive a power cut. It sees a bbolt commit as one operation.
type faultFS struct {
	diskfs.OS
	mu sync.Mutex

	// before runs ahead of each change, which fails with its error. A failing write
	// stores half of its bytes, and a failing "committed" has stored them all.
	before func(op string) error

	live, durable map[string]*inode
}

type inode struct{ current, synced []byte }

func newFaultFS(before func(op string) error) *faultFS {
	return &faultFS{before: before, live: map[string]*inode{}, durable: map[string]*inode{}}
}

func (f *faultFS) do(op string, change func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.before(op); err != nil {
		return err
	}
	return change()
}

func (f *faultFS) inode(name string) *inode {
	if f.live[name] == nil {
		f.live[name] = &inode{}
	}
	return f.live[name]
}

func (f *faultFS) Free(string) uint64 { return 1 << 40 }

func (f *faultFS) OpenFile(name string, flag int) (file diskfs.File, err error) {
	if flag == os.O_RDONLY {
		return f.OS.OpenFile(name, flag)
	}
	err = f.do("open", func() error {
		inner, err := f.OS.OpenFile(name, flag)
		if err == nil {
			file = &faultFile{inner, f, f.inode(name)}
			f.inode(name).current, err = os.ReadFile(name)
		}
		return err
	})
	return file, err
}

func (f *faultFS) Rename(from, to string) error {
	return f.do("rename", func() error {
		err := f.OS.Rename(from, to)
		if err == nil {
			f.live[to] = f.inode(from)
			delete(f.live, from)
		}
		return err
	})
}

func (f *faultFS) Remove(name string) error {
	return f.do("remove", func() error {
		delete(f.live, name)
		return f.OS.Remove(name)
	})
}

func (f *faultFS) TryRemove(name string) error {
	return f.do("remove", func() error {
		delete(f.live, name)
		return f.OS.TryRemove(name)
	})
}

func (f *faultFS) SyncDir(dir string) error {
	return f.do("syncdir", func() error {
		maps.DeleteFunc(f.durable, func(name string, _ *inode) bool { return filepath.Dir(name) == dir })
		for name, n := range f.live {
			if filepath.Dir(name) == dir {
				f.durable[name] = n
			}
		}
		return nil
	})
}

func (f *faultFS) Transact(name string, commit func() error) error {
	return f.do("commit", func() error {
		if err := commit(); err != nil {
			return err
		}
		after, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		// bbolt syncs its pages before it writes a meta page.
		n := f.inode(name)
		n.current = bytes.Clone(after)
		copy(n.current[:2*boltpage.PageSize], n.synced)
		err = f.before("committed")
		n.current, n.synced = after, after
		return err
	})
}

type faultFile struct {
	diskfs.File
	fs    *faultFS
	inode *inode
}

func resize(b []byte, size int) []byte {
	return append(b[:min(len(b), size):min(len(b), size)], make([]byte, max(size-len(b), 0))...)
}

func (f *faultFile) WriteAt(p []byte, off int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	fault := f.fs.before("write")
	if fault != nil {
		p = p[:len(p)/2]
	}
	n, err := f.File.WriteAt(p, off)
	if n > 0 {
		f.inode.current = resize(f.inode.current, max(len(f.inode.current), int(off)+n))
		copy(f.inode.current[off:], p[:n])
	}
	if fault != nil {
		err = fault
	}
	return n, err
}

func (f *faultFile) Truncate(size int64) error {
	return f.fs.do("truncate", func() error {
		f.inode.current = resize(f.inode.current, int(size))
		return f.File.Truncate(size)
	})
}

func (f *faultFile) Sync() error {
	return f.fs.do("sync", func() error {
		f.inode.synced = bytes.Clone(f.inode.current)
		return nil
	})
}

// cutPower returns files as a power cut might leave them: each name, length and
// sector that was not synced has either its old state or its new one.
func (f *faultFS) cutPower(rng *rand.Rand, root string) map[string][]byte {
	names := maps.Clone(f.live)
	maps.Copy(names, f.durable)
	files := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		n := []*inode{f.live[name], f.durable[name]}[rng.IntN(2)]
		if n == nil {
			continue
		}
		data := resize(bytes.Clone(n.synced), []int{len(n.synced), len(n.current)}[rng.IntN(2)])
		kept := []float64{0, 0.5, 0.99, 1}[rng.IntN(4)]
		for at := 0; at < min(len(data), len(n.current)); at += 512 {
			if rng.Float64() < kept {
				copy(data[at:], n.current[at:min(at+512, len(n.current))])
			}
		}
		files[name[len(root):]] = data
	}
	return files
}

func writeTree(t testing.TB, dir string, files map[string][]byte) {
	t.Helper()
	for name, data := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o777))
		check(t, os.WriteFile(name, data, 0o666))
	}
}

func readTree(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	check(t, filepath.WalkDir(dir, func(name string, e os.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[name[len(dir):]], err = os.ReadFile(name)
		}
		return err
	}))
	return files
}
