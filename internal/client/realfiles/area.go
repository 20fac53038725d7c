//go:build !js

package realfiles

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	areaName   = "satchel-files"
	lockSuffix = ".lock"

	// unusedFor is how long a folder stays after its last use.
	unusedFor = 30 * 24 * time.Hour

	// maxFolders bounds the folders for one choice of content. There is more than one only while
	// an earlier one is in use with other files.
	maxFolders = 64
)

// An Area is where a loader's real files go: beside its cache, or else among the system's
// temporary files. Each folder there has a lock file, which its users share and its writer takes
// whole. An Area is safe for concurrent use.
type Area struct {
	dir   string // or "" for temporary files
	swept sync.Once
}

// NewArea returns the area beside a cache's folder, which may be "". It does no I/O.
func NewArea(cacheDir string) *Area {
	if cacheDir == "" {
		return &Area{}
	}
	dir, _ := filepath.Abs(filepath.Join(cacheDir, areaName)) // if that fails, the files are temporary
	return &Area{dir: dir}
}

func (a *Area) prepare() error {
	a.swept.Do(func() { a.Sweep(unusedFor) })
	return os.MkdirAll(a.dir, 0o777)
}

// Folder returns a folder that holds the files until release is called. Calls with the same key
// use the same folder again, in later runs too, and write only what differs.
func (a *Area) Folder(ctx context.Context, key string, files []File) (dir string, release func(), err error) {
	if a.dir == "" {
		if dir, release, err = a.scratch(); err == nil {
			if _, err = Export(ctx, dir, files); err != nil {
				release()
			}
		}
		return dir, release, err
	}
	if err := a.prepare(); err != nil {
		return "", nil, err
	}
	stem := filepath.Join(a.dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(key))))
	turn, err := awaitTurn(ctx, stem) // or else each of many callers would write a folder of its own
	if err != nil {
		return "", nil, err
	}
	defer turn.Remove()
	for n := range maxFolders {
		dir = fmt.Sprint(stem, "-", n)
		if release, err = use(ctx, dir, files); !errors.Is(err, diskfs.ErrLocked) {
			break
		}
	}
	return dir, release, err
}

// use shares a folder that holds the files. It updates the folder first if it must, and nobody is using that.
func use(ctx context.Context, dir string, files []File) (release func(), _ error) {
	if release, err := share(dir, files); !errors.Is(err, diskfs.ErrLocked) {
		return release, err
	}
	lock, err := diskfs.TryLock(dir + lockSuffix)
	if err != nil {
		return nil, err
	}
	t, err := openTree(dir)
	if err == nil {
		_, err = t.update(ctx, files)
		_ = t.root.Close() // only names were used
	}
	if lock.Release(); err != nil {
		return nil, err
	}
	return share(dir, files)
}

// share fails with [diskfs.ErrLocked] if the folder is being written, or does not hold the files.
func share(dir string, files []File) (release func(), _ error) {
	lock, err := diskfs.Share(dir+lockSuffix, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	t, err := openTree(dir)
	if err == nil {
		if stale, unwanted := t.compare(files); len(stale)+len(unwanted) > 0 || !lock.Holds() {
			err = diskfs.ErrLocked
		}
		_ = t.root.Close() // only names were used
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	_ = os.Chtimes(dir+lockSuffix, time.Time{}, time.Now()) // at worst, it is swept sooner
	return lock.Release, nil
}

// scratchPrefix starts the name of a folder that goes with its user.
const scratchPrefix = "scratch-"

func (a *Area) scratch() (dir string, release func(), err error) {
	var lock *diskfs.Lock
	if a.dir == "" {
		dir, err = os.MkdirTemp("", areaName+"-")
	} else if err = a.prepare(); err == nil {
		dir = filepath.Join(a.dir, scratchPrefix+rand.Text())
		if lock, err = diskfs.TryLock(dir + lockSuffix); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	release = func() {
		_ = os.RemoveAll(dir) // or else the next sweep does
		lock.Remove()
	}
	if err != nil {
		lock.Remove()
	}
	return dir, release, err
}

// Rename gives the file at location the last part of a concept's name, and so its extension. The file
// must stay until release is called. A link does that at no cost, where the system allows one.
func (a *Area) Rename(location, concept string) (renamed string, release func(), _ error) {
	name := path.Base(concept)
	if _, err := filepath.Localize(name); err != nil || name == "." || len(name) > 200 {
		name = "asset" + strings.Map(keepAlphanumeric, path.Ext(name))
	}
	dir, release, err := a.scratch()
	if err != nil {
		return "", nil, err
	}
	renamed = filepath.Join(dir, name)
	if os.Link(location, renamed) != nil && os.Symlink(absolute(location), renamed) != nil {
		err = copyFile(location, renamed)
	}
	if err != nil {
		release()
		return "", nil, err
	}
	return renamed, release, nil
}

func keepAlphanumeric(r rune) rune {
	if r == '.' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
		return r
	}
	return -1
}

func absolute(name string) string {
	name, _ = filepath.Abs(name) // no link can be made to ""
	return name
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// Sweep deletes the folders that nobody is using or has used within that time, and returns the bytes freed.
func (a *Area) Sweep(unusedFor time.Duration) (freed int64) {
	entries, _ := os.ReadDir(a.dir) // there may be no such folder
	for _, e := range entries {
		name, isLock := strings.CutSuffix(e.Name(), lockSuffix)
		isScratch := strings.HasPrefix(name, scratchPrefix)
		// A scratch folder's maker takes its lock a moment after creating that.
		age := map[bool]time.Duration{true: time.Minute, false: unusedFor}[isScratch]
		if info, err := e.Info(); !isLock || err != nil || time.Since(info.ModTime()) < age {
			continue
		}
		dir := filepath.Join(a.dir, name)
		if lock, err := diskfs.TryLock(dir + lockSuffix); err == nil {
			size := sizeOf(dir)
			if os.RemoveAll(dir) == nil && !isScratch { // whose file was a link
				freed += size
			}
			lock.Remove()
		}
	}
	return freed
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error { // what cannot be read is not counted
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
