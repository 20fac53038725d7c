//go:build !js

package catalog

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	// A reader sees at once that its file has a new commit, but must list the folder to
	// find a new file. It does so at most this often.
	listEvery = 50 * time.Millisecond

	// lockAfter is how many times commits may spoil a read before it keeps them out.
	lockAfter = 4
)

// retainView returns the current snapshot, which the caller must release.
func (c *Catalog) retainView() (*snapshot, error) {
	c.viewing.RLock()
	defer c.viewing.RUnlock()
	if c.view == nil {
		return nil, ErrClosed
	}
	c.view.users.add()
	return c.view, nil
}

// read runs f on the newest commit of the open file, and returns which that was. It
// takes no lock, and so runs f again if a commit came meanwhile: the next after that may
// already have overwritten the pages that f read.
func (c *Catalog) read(f func(*snapshot) error) (*snapshot, error) {
	for tries := 1; ; tries++ {
		unlock := func() {}
		if tries > lockAfter && !c.readOnly {
			unlock = c.keepWritersOut()
		}
		view, err := c.retainView()
		if err != nil {
			unlock()
			return nil, err
		}
		err = boltpage.Protect(func() error { return f(view) })
		c.resident.countRead(view)
		outdated := view.isOutdated()
		view.users.done()
		unlock()
		if !outdated {
			return view, err
		}
		if err := c.loadLastCommit(); err != nil {
			return nil, err
		}
	}
}

// keepWritersOut is for a long read that would otherwise never finish.
func (c *Catalog) keepWritersOut() (unlock func()) {
	highest := c.list().highest
	l, err := c.waitForLock(max(highest, 1), highest)
	_ = c.Refresh() // the read meets the same fault
	if err != nil {
		return func() {}
	}
	return l.release
}

// refreshIfDue looks for a new file, and reports whether it did.
func (c *Catalog) refreshIfDue() bool {
	if !c.Exists() {
		if _, err := os.Lstat(c.name(1, fileSuffix)); err == nil {
			return c.Refresh() == nil
		}
	}
	return time.Since(c.opened)-time.Duration(c.listedAt.Load()) > listEvery && c.Refresh() == nil
}

// Refresh shows readers the last commit of the newest file. If there is no file, they
// keep the one that they have.
func (c *Catalog) Refresh() error {
	c.listedAt.Store(int64(time.Since(c.opened)))
	err := c.openNewest()
	for tries := 0; tries < 3 && errors.Is(err, fs.ErrNotExist); tries++ { // replaced just now
		err = c.openNewest()
	}
	if err != nil {
		return err
	}
	return c.loadLastCommit()
}

func (c *Catalog) openNewest() error {
	c.loading.Lock()
	defer c.loading.Unlock()
	if c.view == nil {
		return ErrClosed
	}
	newest, open := c.list().newest, c.view.file
	if newest == 0 || open != nil && open.generation == newest && diskfs.Names(open.Name(), open) {
		return nil
	}
	file, err := openFile(c.name(newest, fileSuffix), newest, c.readOnly)
	if err != nil {
		return err
	}
	defer file.users.done()
	next, err := load(&snapshot{file: file})
	if err == nil {
		c.show(next)
	}
	return err
}

func (c *Catalog) loadLastCommit() error {
	c.loading.Lock()
	defer c.loading.Unlock()
	if c.view == nil {
		return ErrClosed
	}
	if !c.view.isOutdated() {
		return nil
	}
	next, err := load(c.view)
	if err != nil {
		return err
	}
	if next.damage != nil { // the old snapshot is the better one to salvage
		old := *c.view
		old.commits, old.damage = next.commits, next.damage
		old.users.add()
		next.users.done()
		next = &old
	}
	c.show(next)
	return nil
}

// show replaces the snapshot, and needs c.loading.
func (c *Catalog) show(next *snapshot) {
	c.mu.Lock()
	if next != nil {
		c.lastUse = max(c.lastUse, next.state.lastUse)
	}
	c.viewing.Lock()
	old := c.view
	c.view = next
	c.viewing.Unlock()
	c.mu.Unlock()
	if next != nil && next.file == old.file {
		c.outside.Add(int64(next.pages.TxID - old.pages.TxID))
	} else {
		c.outside.Add(1)
	}
	old.users.done()
}
