//go:build !js

package catalog

import (
	"os"
	"time"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	copyBatch = 8 << 20 // bytes per transaction when copying
	copyExtra = 200     // memory that an item takes meanwhile, beside its data
)

// repair rebuilds the file because a reader met damage in view.
func (c *Catalog) repair(view *snapshot, cause error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.damage != nil && c.damagedFile == view.file && !c.retry.due(c.fs, c.dir) {
		return
	}
	c.damage, c.damagedFile = cause, view.file
	start := time.Now()
	if err := c.withFile(nil, nil); err != nil {
		c.owner.Damaged(cause)
		c.retry.failed(c.fs, c.dir, start)
	}
}

// damageOf returns why a snapshot's file needs rebuilding, or nil. It needs c.writing.
func (c *Catalog) damageOf(view *snapshot) error {
	if c.damage != nil && c.damagedFile == view.file {
		return c.damage
	}
	return view.damage
}

// Rewrite copies the committed items to a new file.
func (c *Catalog) Rewrite() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.withFile(func(*snapshot) bool { return true }, nil)
}

// Compact gives back the room of deleted items, unless there is little of it.
func (c *Catalog) Compact() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.commitPending(); err != nil || c.readOnly {
		return err
	}
	return c.compactIf(partlyFree)
}

// These say whether so many free bytes are worth copying so many live ones: after any
// commit, and when the caller has asked for it.
func mostlyFree(free, live uint64) bool { return free > 3*live+4<<20 }
func partlyFree(free, live uint64) bool { return free > live/10+1<<20 }

// compactIf copies the file if it is wasteful, since bbolt never gives room back. Like the
// rest of this file, it needs c.writing.
func (c *Catalog) compactIf(wasteful func(free, live uint64) bool) error {
	worthIt := func(view *snapshot) bool {
		var pages uint64
		err := boltpage.Protect(func() (err error) {
			pages, err = view.pages.FreePages()
			return err
		})
		free, live := pages*boltpage.PageSize, (view.pages.Pages-pages)*boltpage.PageSize
		return err == nil && wasteful(free, live) && c.fs.Free(c.dir) > 2*live
	}
	worth := false
	_, err := c.read(func(view *snapshot) error {
		worth = view.file != nil && worthIt(view)
		return nil
	})
	if err != nil || !worth {
		return err
	}
	return c.withFile(worthIt, nil) // another process may have done it meanwhile
}

// rebuild moves whatever is intact to a new generation, whose lock the caller holds.
func (c *Catalog) rebuild(generation uint64) (err error) {
	name := c.name(generation, unfinishedSuffix)
	defer func() {
		if err != nil {
			_ = c.fs.Remove(name)
		}
	}()
	// From here on no commit to an older file counts, so the copy misses none that did.
	if err := c.makeEmpty(name); err != nil {
		return err
	}
	view, err := c.retainNewest()
	if err != nil {
		return err
	}
	defer view.users.done()
	if c.list().highest != generation {
		return errReplaced
	}
	damage := c.damageOf(view)
	if damage != nil {
		c.owner.Damaged(damage)
	}
	lost, err := c.copyTo(name, view, true)
	if diskfs.IsFull(err) && damage != nil {
		// A damaged file takes no writes, not even deletions, so make do with less.
		if err = c.makeEmpty(name); err == nil {
			lost, err = c.copyTo(name, view, false)
		}
	}
	if err != nil {
		return err
	}
	if lost != nil && damage == nil {
		c.owner.Damaged(lost)
	}
	c.dirUnsynced = true
	if err := c.fs.Rename(name, c.name(generation, fileSuffix)); err != nil {
		return err
	}
	c.outside.Add(-1)
	return nil
}

func (c *Catalog) makeEmpty(name string) error {
	f, err := c.fs.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	return f.Close()
}

// copyTo writes a new file from the snapshot, with or without the objects that
// have a body. lost is the first damage that it passed.
func (c *Catalog) copyTo(name string, view *snapshot, withBodies bool) (lost, err error) {
	p, size := &plan{state: state{lastUse: view.state.lastUse}}, 0
	flush := func() {
		if err == nil {
			err = c.write(name, p)
		}
		p, size = &plan{state: p.state}, 0
		pace.Yield()
	}
	for t := range Table(tableCount) {
		copied := map[string]bool{} // a damaged tree can show a key twice
		visit := func(key string, r row, short []byte) {
			if err != nil || copied[key] || t == Objects && r.body != 0 && !withBodies {
				return
			}
			item := Item{Used: r.used, Size: r.size}
			damage := boltpage.Protect(func() (err error) {
				item.Data, err = view.data(r, short)
				return err
			})
			if damage != nil {
				lost = damage
				return
			}
			copied[key] = true
			p.insert(t, []byte(key), item)
			size += len(item.Data) + copyExtra
			if size >= copyBatch {
				flush()
			}
		}
		if damage := boltpage.Protect(func() error { return view.walk(t, "", visit) }); damage != nil {
			lost = damage
		}
	}
	flush()
	return lost, err
}
