package destination

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
)

// A Folder is a [ReadWriter] on disk. New files are staged, and Flush syncs them all at
// once before it moves them into place, so a name never stands for torn content.
type Folder struct {
	root   string
	serial atomic.Int64

	mu      sync.Mutex        // guards staging and staged
	staging string            // this writer's own folder, once it exists
	staged  map[string]string // from a file's path to its staged copy
}

// NewFolder returns the destination in a folder, which is made when it is first written.
// A caller that writes must Close it.
func NewFolder(root string) *Folder { return &Folder{root: root, staged: map[string]string{}} }

func (f *Folder) String() string { return f.root }

// Path returns where a file of the destination is on disk.
func (f *Folder) Path(path string) string {
	return f.root + string(filepath.Separator) + filepath.FromSlash(path)
}

// Used reports whether a writer has ever been at work in the folder, even one that was killed.
func (f *Folder) Used() bool {
	_, busyErr := os.Stat(f.Path(busyFolder))
	_, historyErr := os.Stat(f.Path(historyFolder))
	return busyErr == nil || historyErr == nil
}

// Open implements [Reader]. It finds staged files too.
func (f *Folder) Open(_ context.Context, file release.File) (io.ReadCloser, error) {
	f.mu.Lock()
	location, ok := f.staged[file.Path]
	f.mu.Unlock()
	if !ok {
		location = f.Path(file.Path)
	}
	content, err := os.Open(location)
	if err != nil {
		return nil, err
	}
	return content, nil
}

// List implements [ReadWriter].
func (f *Folder) List(ctx context.Context, folder string) ([]Entry, error) {
	children, err := os.ReadDir(f.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	var entries []Entry
	for _, child := range children {
		path := child.Name()
		if folder != "" {
			path = folder + "/" + path
		}
		if !child.IsDir() {
			if info, err := child.Info(); err == nil { // else it has just been deleted
				entries = append(entries, Entry{release.File{Path: path, Size: info.Size()}, info.ModTime()})
			}
		} else if folder != "" {
			below, err := f.List(ctx, path)
			if err != nil {
				return nil, err
			}
			entries = append(entries, below...)
		}
	}
	return entries, nil
}

// Put implements [ReadWriter].
func (f *Folder) Put(_ context.Context, file release.File, content io.ReaderAt) error {
	return f.Stage(func(w io.Writer) (string, error) {
		_, err := io.CopyN(w, io.NewSectionReader(content, 0, file.Size), file.Size)
		return file.Path, err
	})
}

// Stage is Put for a file whose path is known only once it is written. If write
// returns no path, the file is discarded.
func (f *Folder) Stage(write func(io.Writer) (path string, err error)) error {
	temp, err := f.CreateTemp()
	if err != nil {
		return err
	}
	path, err := write(temp)
	if err = errors.Join(err, temp.Close()); err != nil || path == "" {
		_ = os.Remove(temp.Name())
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.staged[path] = temp.Name()
	return nil
}

// CreateTemp returns a new file in the staging folder, which is cleared after a kill.
func (f *Folder) CreateTemp() (*os.File, error) {
	staging, err := f.stagingFolder()
	if err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(staging, strconv.FormatInt(f.serial.Add(1), 10)))
}

func (f *Folder) stagingFolder() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.staging != "" {
		return f.staging, nil
	}
	parent := f.Path(StateFolder + "/tmp")
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	atomicfile.RemoveAbandoned(parent)
	var err error
	f.staging, err = os.MkdirTemp(parent, atomicfile.TempPrefix)
	return f.staging, err
}

// Flush implements [ReadWriter]. It must not run during a Put.
func (f *Folder) Flush(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.staged) == 0 {
		return nil
	}
	var paths, temps []string
	folders := []string{f.root}
	known := map[string]bool{}
	for path, temp := range f.staged {
		paths, temps = append(paths, path), append(temps, temp)
		for dir := filepath.Dir(filepath.FromSlash(path)); dir != "." && !known[dir]; dir = filepath.Dir(dir) {
			known[dir], folders = true, append(folders, f.Path(dir))
			if err := f.makeFolder(dir); err != nil {
				return err
			}
		}
	}
	if err := syncAll(ctx, f.root, temps, atomicfile.SyncFile); err != nil {
		return err
	}
	err := parallel.Each(ctx, parallel.Cores(), paths, func(_ context.Context, path string) error {
		return os.Rename(f.staged[path], f.Path(path))
	})
	if err != nil {
		return err
	}
	clear(f.staged)
	return syncAll(ctx, f.root, folders, atomicfile.SyncDir)
}

// makeFolder makes a folder for immutable files. One at the top also gets a file that
// keeps Git from converting line ends, after which objects would fail their hashes.
func (f *Folder) makeFolder(dir string) error {
	if filepath.Dir(dir) != "." {
		return os.MkdirAll(f.Path(dir), 0o777)
	}
	attributes := f.Path(dir + "/.gitattributes")
	if _, err := os.Stat(attributes); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Write(attributes, func(w io.Writer) error {
		_, err := io.WriteString(w, "* -text\n")
		return err
	})
}

// Get implements [ReadWriter].
func (f *Folder) Get(ctx context.Context, path string) ([]byte, Version, error) {
	data, err := readSmall(ctx, f, path)
	if err != nil {
		return nil, "", err
	}
	return data, Version(release.Sum(data).String()), nil
}

// Swap implements [ReadWriter], under a lock that the system frees if its holder dies.
func (f *Folder) Swap(ctx context.Context, path string, data []byte, old Version) error {
	unlock, err := f.Lock("swap")
	if err != nil {
		return err
	}
	defer unlock()
	_, current, err := f.Get(ctx, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if current != old {
		return ErrConflict
	}
	temp, err := f.CreateTemp()
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	target := f.Path(path)
	if err := errors.Join(err, temp.Close(), os.MkdirAll(filepath.Dir(target), 0o777)); err != nil {
		return err
	}
	if err := atomicfile.Replace(temp.Name(), target); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(target))
}

// Lock waits for an exclusive lock of the given name, across processes.
func (f *Folder) Lock(name string) (unlock func(), err error) {
	if err := os.MkdirAll(f.Path(StateFolder), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(f.Path(StateFolder+"/"+name+".lock"), flock.SetPermissions(0o666), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	return func() { _ = lock.Unlock() }, lock.Lock()
}

// Delete implements [ReadWriter].
func (f *Folder) Delete(_ context.Context, path string) error {
	if err := os.Remove(f.Path(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close discards what was staged and not flushed.
func (f *Folder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	staging := f.staging
	f.staging = ""
	clear(f.staged)
	return os.RemoveAll(staging)
}

const (
	// Syncs that wait together share one commit of the file system's journal.
	syncWorkers = 32

	// Above this many files, syncing the whole file system is faster, although it
	// also waits for other programs' writes.
	manyFiles = 512
)

// syncAll makes files or folders on root's file system durable.
func syncAll(ctx context.Context, root string, paths []string, syncOne func(string) error) error {
	if len(paths) > manyFiles && syncFileSystem(root) == nil {
		return nil
	}
	return parallel.Each(ctx, syncWorkers, paths, func(_ context.Context, path string) error { return syncOne(path) })
}
