//go:build !js

package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	filePrefix    = "catalogue-"
	fileSuffix    = ".db"
	unfinished    = ".new"
	copyBatch     = 8 << 20 // bytes per transaction when copying
	minWastePages = 1024    // less waste than this is not worth a copy
)

func (c *Catalog) fileName(generation uint64) string {
	return filepath.Join(c.dir, filePrefix+strconv.FormatUint(generation, 10)+fileSuffix)
}

// generationOf returns the number in a catalogue's file name, or 0 for any other name.
func generationOf(name string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, filePrefix), fileSuffix), 10, 63)
	if name != filePrefix+strconv.FormatUint(n, 10)+fileSuffix {
		return 0
	}
	return n
}

func newestGeneration(dir string) (newest uint64) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if !e.IsDir() {
			newest = max(newest, generationOf(e.Name()))
		}
	}
	return newest
}

// repair rebuilds the file because a reader met damage in view.
func (c *Catalog) repair(view *snapshot, cause error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.view == nil || c.view.file != view.file {
		return // closed, or rebuilt meanwhile
	}
	if c.damage != nil && !c.retry.due(c.fs, c.dir) {
		return
	}
	c.damage = cause
	if start := time.Now(); c.rebuild() != nil {
		c.retry.failed(c.fs, c.dir, start)
	}
}

// Compact copies the committed items to a new file without free pages.
func (c *Catalog) Compact() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.view == nil {
		return ErrClosed
	}
	return c.rebuild()
}

// compactIfWasteful gives room back once most of the file is free, which bbolt never
// does. Like the rest of this file, it needs c.writing.
func (c *Catalog) compactIfWasteful() {
	var free uint64
	err := boltpage.Protect(func() (err error) {
		free, err = c.view.pages.FreePages()
		return err
	})
	live := c.view.pages.Pages - free
	wasteful := free > 3*live+minWastePages
	if err == nil && wasteful && c.fs.Free(c.dir) > 2*live*boltpage.PageSize {
		_ = c.rebuild() // the old file will do
	}
}

// rebuild moves whatever is intact to a file of the next generation.
func (c *Catalog) rebuild() error {
	if c.damage != nil {
		c.owner.Damaged(c.damage)
	}
	if err := c.owner.Prepare(); err != nil {
		return err
	}
	c.closeBolt()
	c.removeOthers()
	next := max(c.generation, newestGeneration(c.dir)) + 1
	name := c.fileName(next)
	lost, err := c.copyTo(name+unfinished, true)
	if diskfs.IsFull(err) && c.damage != nil {
		// A damaged file takes no writes, not even deletions, so make do with less.
		lost, err = c.copyTo(name+unfinished, false)
	}
	if err != nil {
		return err
	}
	if lost != nil && c.damage == nil {
		c.owner.Damaged(lost)
	}
	if err = c.fs.Rename(name+unfinished, name); err == nil {
		err = c.fs.SyncDir(c.dir)
	}
	previous := c.generation
	if err == nil {
		c.generation = next
		err = c.viewFile()
	}
	if err != nil {
		// The new name may outlive this failure and would then hide later commits to
		// the old file, so there must be none.
		c.generation = previous
		if c.view.file != nil && c.damage == nil {
			c.damage = fmt.Errorf("replacing the file failed: %w", err)
		}
		return err
	}
	c.damage = c.view.damage
	c.removeOthers()
	c.owner.Created()
	return c.damage
}

// copyTo writes a new file from the snapshot, with or without the objects that
// have a body. lost is the first damage that it passed.
func (c *Catalog) copyTo(name string, withBodies bool) (lost, err error) {
	if err := c.fs.Remove(name); err != nil {
		return nil, err
	}
	view := c.view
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
			size += len(item.Data) + changeExtra
			if size >= copyBatch {
				flush()
			}
		}
		if damage := boltpage.Protect(func() error { return view.walk(t, "", visit) }); damage != nil {
			lost = damage
		}
	}
	flush()
	c.closeBolt()
	if err != nil {
		_ = c.fs.Remove(name)
	}
	return lost, err
}

// removeOthers deletes earlier generations and unfinished files. What Windows
// will not let go of yet is left for the next time.
func (c *Catalog) removeOthers() {
	entries, _ := os.ReadDir(c.dir)
	for _, e := range entries {
		name, isNew := strings.CutSuffix(e.Name(), unfinished)
		if n := generationOf(name); n > 0 && (isNew || n < c.generation) {
			_ = c.fs.Remove(filepath.Join(c.dir, e.Name()))
		}
	}
}
