//go:build !js

package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	// maxAttempts bounds how often a transaction starts again, because its file was
	// damaged, replaced by another process or deleted with the folder.
	maxAttempts = 8

	// growBy is how far a file is extended ahead of need. bbolt's default of 16 MiB would
	// double the size of a small cache.
	growBy = 1 << 20
)

// transact plans and commits one transaction. Like everything in this file, it needs c.writing.
func (c *Catalog) transact(fill func(*plan) error) error {
	return c.withFile(nil, func(view *snapshot) error {
		p := &plan{view: view, state: view.state}
		err := boltpage.Protect(func() error {
			if err := fill(p); err != nil {
				return err
			}
			return p.vet()
		})
		if err != nil {
			return err
		}
		defer c.resident.limit(view)()
		if err := c.write(view.file.Name(), p); err != nil {
			return err
		}
		c.outside.Add(-1)
		return nil
	})
}

// withFile calls change, unless that is nil, while no other process may write. It first
// makes a new file if there is none, if it is damaged, or if rewrite is not nil and says so.
func (c *Catalog) withFile(rewrite func(*snapshot) bool, change func(*snapshot) error) (err error) {
	if c.readOnly {
		return diskfs.ErrReadOnly
	}
	for range maxAttempts {
		err = c.tryWithFile(rewrite, change)
		if errors.Is(err, bolterrors.ErrTimeout) { // a process in which bbolt panicked still has its lock
			rewrite = func(*snapshot) bool { return true }
		} else if !isDamage(err) && !errors.Is(err, errReplaced) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (c *Catalog) tryWithFile(rewrite func(*snapshot) bool, change func(*snapshot) error) error {
	lock, err := c.lockSoundFile(rewrite)
	if err != nil {
		return err
	}
	defer lock.release()
	view, err := c.retainNewest()
	if err != nil {
		return err
	}
	defer view.users.done()
	if view.file == nil || view.file.generation != lock.generation {
		return errReplaced
	}
	err = cmp.Or(view.damage, c.retireOlder(view.file))
	if err == nil && change != nil {
		c.owner.Exists()
		err = change(view)
	}
	if c.list().highest != lock.generation || !diskfs.Names(view.file.Name(), view.file) {
		return errReplaced
	}
	if isDamage(err) {
		c.damage, c.damagedFile = err, view.file
	}
	return cmp.Or(err, c.loadLastCommit())
}

// lockSoundFile locks the newest file, or the one with which it has replaced that.
func (c *Catalog) lockSoundFile(rewrite func(*snapshot) bool) (writeLock, error) {
	if err := c.Refresh(); errors.Is(err, ErrClosed) {
		return writeLock{}, err
	}
	if err := c.owner.Prepare(); err != nil {
		return writeLock{}, err
	}
	lock, err := c.lockNewest()
	if err != nil {
		return lock, err
	}
	view, err := c.retainNewest()
	if err != nil {
		lock.release()
		return lock, err
	}
	isNewest := view.file != nil && view.file.generation == lock.generation && diskfs.Names(view.file.Name(), view.file)
	if view.file != nil && (isNewest || c.list().newest == 0) {
		// If this process was taken for suspended, the file may rightly have been removed.
		if err := boltpage.Protect(view.current); err != nil && c.list().highest <= lock.generation {
			c.damage, c.damagedFile = err, view.file
		}
	}
	sound := isNewest && c.damageOf(view) == nil && (rewrite == nil || !rewrite(view))
	view.users.done() // Windows cannot remove a file that is mapped
	if sound {
		return lock, nil
	}
	if isNewest {
		defer lock.release()
		if lock, err = c.waitForLock(lock.generation+1, lock.generation); err != nil {
			return lock, err
		}
	}
	if c.list().highest >= lock.generation {
		err = errReplaced
	} else {
		err = c.rebuild(lock.generation)
	}
	if err != nil {
		lock.release()
	}
	return lock, err
}

// retainNewest is Refresh and retainView.
func (c *Catalog) retainNewest() (*snapshot, error) {
	if err := c.Refresh(); err != nil {
		return nil, err
	}
	return c.retainView()
}

// retireOlder makes the newest file's name durable, since whoever renamed it may have
// died first, and removes the older ones. What Windows refuses is left for another process.
func (c *Catalog) retireOlder(newest *file) error {
	if c.settled == newest {
		return nil
	}
	stale := c.list().stale
	if !c.dirUnsynced && len(stale) == 0 {
		c.settled = newest
		return nil
	}
	if err := c.fs.SyncDir(c.dir); err != nil {
		return err
	}
	c.settled, c.dirUnsynced = newest, false
	for _, name := range stale {
		_ = c.fs.TryRemove(name)
	}
	c.owner.Exists()
	return nil
}

// write has bbolt carry out a plan on a file that exists.
func (c *Catalog) write(name string, p *plan) error {
	var file *os.File
	options := &bolt.Options{
		Timeout: 200 * time.Millisecond, PageSize: boltpage.PageSize, FreelistType: bolt.FreelistMapType, NoStatistics: true,
		OpenFile: func(name string, flag int, _ os.FileMode) (_ *os.File, err error) {
			file, err = diskfs.Open(name, flag&^os.O_CREATE)
			return file, err
		},
	}
	err := c.fs.Transact(name, func() error {
		return boltpage.Protect(func() error {
			db, err := bolt.Open(name, 0o666, options)
			if err != nil {
				return err
			}
			db.AllocSize = growBy
			err = update(db, file, p)
			return cmp.Or(err, db.Close())
		})
	})
	if isDamage(err) && file != nil {
		// bbolt panicked, perhaps holding locks that its Close would wait for. Its
		// mapping leaks, and with it the file lock: hence a new name for each file.
		_ = file.Close()
	}
	return err
}

func update(db *bolt.DB, file *os.File, p *plan) error {
	var before int64
	err := db.Update(func(tx *bolt.Tx) error {
		// Deleting the folder deletes the lock too, and then two processes can get here.
		if p.view != nil && (p.view.isOutdated() || !diskfs.Names(file.Name(), p.view.file)) {
			return errReplaced
		}
		before = tx.Size()
		return p.apply(tx)
	})
	if err != nil {
		return err
	}
	return db.View(func(tx *bolt.Tx) error {
		reserve(file, tx, before)
		return nil
	})
}

// reserved is enough pages for a transaction that deletes one item, which can
// mean rewriting a leaf of four of the largest inline objects.
var reserved [80 * boltpage.PageSize]byte

// reserve claims disk blocks just past the pages in use, where the file is
// sparse. bbolt never writes in place, so without them a full disk could refuse
// the very deletions that would make room. A tiny file has no room to give.
func reserve(file *os.File, tx *bolt.Tx, before int64) {
	info, err := file.Stat()
	if err != nil || tx.Size() <= 2*int64(len(reserved)) || tx.Size() <= before {
		return
	}
	// On Windows, bbolt begins each commit by rounding the file up, to a power of two or to whole
	// gigabytes, with real disk space. So a round file grows by a whole step now, or not at all.
	const maxStep = 1 << 30
	size := info.Size()
	isRound := size&(size-1) == 0 || size%maxStep == 0
	if isRound && tx.Size()+int64(len(reserved)) > size && file.Truncate(size+min(size, maxStep)) != nil {
		return
	}
	_, _ = file.WriteAt(reserved[:], tx.Size())
}
