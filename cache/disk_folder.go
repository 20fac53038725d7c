//go:build !js

package cache

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/store/diskfs"
	"github.com/satchel/satchel/internal/store/peers"
)

const (
	formatVersion = 1

	rootName      = "satchel-cache"
	formatName    = "format"
	lockName      = "lock"
	unsavedName   = "unsaved"
	objectsName   = "objects"
	draftsName    = "drafts"
	exportsName   = "exports"
	locksName     = "locks"
	processesName = "processes"
	runsName      = "runs"
	writersName   = "writers"
	lockSuffix    = ".lock"
	sumSuffix     = ".sum"

	maxRepairs = 100 // kept for the next Verify
)

// A folder is the cache's place on disk: its layout, format and lock. It is the
// catalogue's owner.
type folder struct {
	fs      diskfs.FS
	root    string
	refusal error // why the folder cannot be written, or nil

	peers    *peers.Group
	joinOnce func()

	// losses counts the times that something stored was found to be gone.
	losses atomic.Int64

	// unlisted is not zero while objects/ may hold files that the catalogue lacks.
	unlisted atomic.Int64

	mu       sync.Mutex      // guards the fields below; no other lock is taken under it
	lock     *diskfs.Lock    // shared with other processes; nil once the store is closed
	formatOK bool            // the format file is in order
	marked   bool            // this process's marker exists
	crashes  map[string]bool // the markers of dead processes
	moved    bool            // objects/ has changed since it was synced
	repairs  []string
}

func newFolder(root string, fsys diskfs.FS) *folder {
	f := &folder{fs: fsys, root: root, crashes: map[string]bool{}}
	f.peers = peers.New(f.path(processesName), func() error { return f.makeDir(processesName) }, f.recoverFromKills)
	f.joinOnce = sync.OnceFunc(func() { _ = f.peers.Join() }) // without it, work is only done twice
	return f
}

func (f *folder) path(name string) string { return filepath.Join(f.root, name) }

// file returns the path of an object's or a draft's content.
func (f *folder) file(dir string, id [32]byte) string {
	return filepath.Join(f.root, dir, hex.EncodeToString(id[:]))
}

// ids returns the digests or keys that have a file in dir, and ignores other names.
func (f *folder) ids(dir string) (map[[32]byte]bool, error) {
	entries, err := os.ReadDir(f.path(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := map[[32]byte]bool{}
	for _, e := range entries {
		name := strings.TrimSuffix(e.Name(), sumSuffix)
		if id, _ := hex.DecodeString(name); len(id) == 32 && hex.EncodeToString(id) == name {
			ids[[32]byte(id)] = true
		}
	}
	return ids, nil
}

// removePair deletes a content file and its sidecar.
func (f *folder) removePair(name string) error {
	return cmp.Or(f.fs.Remove(name), f.fs.Remove(name+sumSuffix))
}

// formatLine has a checksum, so that damage cannot pass for a newer version.
func formatLine(version int) string {
	text := fmt.Sprintf("satchel cache %d", version)
	return fmt.Sprintf("%s %016x\n", text, xxhash.Sum64String(text))
}

// parseFormat returns the version that a format file starts with, or 0.
func parseFormat(text string) (version int) {
	if _, err := fmt.Sscanf(text, "satchel cache %d", &version); err != nil || !strings.HasPrefix(text, formatLine(version)) {
		return 0
	}
	return max(version, 0)
}

// checkFormat reports whether the format file exists, and notes if it is intact.
func (f *folder) checkFormat() (exists bool, err error) {
	f.formatOK = false
	file, err := diskfs.Open(f.path(formatName), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	buf := make([]byte, 128)
	n, _ := io.ReadFull(file, buf)
	version := parseFormat(string(buf[:n]))
	if version > formatVersion {
		return true, fmt.Errorf("%w (version %d, and this program reads %d): update the program, or give it another folder",
			ErrNewerFormat, version, formatVersion)
	}
	f.formatOK = version == formatVersion
	return true, nil
}

// enter takes the lock, and fails if the folder lacks anything that writing will need. used says
// that it has held a catalogue.
func (f *folder) enter(used bool) error {
	for _, name := range []string{"", objectsName, draftsName, locksName, processesName, writersName} {
		info, err := os.Stat(f.path(name))
		if err == nil && info.IsDir() {
			err = diskfs.CheckWritable(f.path(name))
		} else if err == nil {
			err = fmt.Errorf("%s is not a folder", f.path(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := f.takeLock(); err != nil || used { // then opening the catalogue tries a mapping
		return err
	}
	return diskfs.CheckMappable(f.path(lockName))
}

// takeLock takes a lock that all processes share. It shows that locks work here, and later
// whether the folder is still the same.
func (f *folder) takeLock() error {
	lock, err := diskfs.Share(f.path(lockName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return fmt.Errorf("locking %s: %w", f.path(lockName), err)
	}
	f.lock.Release()
	f.lock, f.marked = lock, false
	return nil
}

// restore takes the folder back if it was deleted. The caller holds mu.
func (f *folder) restore() error {
	switch {
	case f.refusal != nil:
		return diskfs.ErrReadOnly
	case f.lock == nil:
		return ErrClosed
	case f.lock.Holds():
		return nil
	}
	f.losses.Add(1)
	if err := os.MkdirAll(f.root, 0o777); err != nil {
		return err
	}
	if _, err := f.checkFormat(); err != nil {
		return err
	}
	return f.takeLock()
}

// makeDir makes sure that a subfolder exists.
func (f *folder) makeDir(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.restore(); err != nil {
		return err
	}
	if info, err := os.Stat(f.path(name)); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(f.path(name), 0o777); err != nil {
		return err
	}
	return f.fs.SyncDir(f.root)
}

func (f *folder) noteMoved() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.moved = true
}

// syncMoves makes the renames and removals in objects/ durable.
func (f *folder) syncMoves() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.moved {
		return nil
	}
	if err := f.fs.SyncDir(f.path(objectsName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.moved = false
	return nil
}

// Prepare implements catalog.Owner.
func (f *folder) Prepare() error {
	f.mu.Lock()
	err := f.restore()
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return f.syncMoves()
}

// Exists implements catalog.Owner. The format file comes after the first
// catalogue, so a format file without a catalogue means that one was lost.
func (f *folder) Exists() { _ = f.writeFormat() }

// Damaged implements catalog.Owner.
func (f *folder) Damaged(cause error) {
	f.noteRepair(fmt.Sprintf("the catalogue had to be rebuilt (%v)", cause))
	f.unlisted.Add(1)
	f.losses.Add(1)
	_ = f.markUnsaved() // if this fails, so will the rebuilding
}

// writeFormat writes the format file, unless it is in order.
func (f *folder) writeFormat() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.checkFormat(); err != nil || f.formatOK {
		return err
	}
	// Several processes may write the new file at once, but all write the same bytes.
	name := f.path(formatName)
	file, err := f.fs.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(formatLine(formatVersion)), 0)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.fs.Rename(name+".new", name); err != nil {
		return err
	}
	_ = f.fs.SyncDir(filepath.Dir(f.root)) // for our own name; the parent may be unreadable
	return f.fs.SyncDir(f.root)
}

func (f *folder) noteRepair(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.repairs) < maxRepairs && !slices.Contains(f.repairs, text) {
		f.repairs = append(f.repairs, text)
	}
}

func (f *folder) takeRepairs() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	repairs := f.repairs
	f.repairs = nil
	return repairs
}

// release gives up the folder. saved says that catalogue and files agree.
func (f *folder) release(saved bool) {
	defer f.peers.Leave()
	f.mu.Lock()
	defer f.mu.Unlock()
	if saved && f.unlisted.Load() == 0 && f.lock.Holds() {
		f.removeMarkers()
	}
	f.lock.Release()
	f.lock = nil
}
