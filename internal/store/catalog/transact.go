//go:build !js

package catalog

import (
	"cmp"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/satchel/satchel/internal/store/boltpage"
)

// transact plans and commits one transaction, first creating or rebuilding the
// file if need be. Like everything in this file, it needs c.writing.
func (c *Catalog) transact(fill func(*plan) error) error {
	for rebuilt := false; ; rebuilt = true {
		var err error
		if c.damage != nil || c.view.file == nil {
			err = c.rebuild()
		} else {
			err = c.owner.Prepare()
		}
		if err != nil {
			return err
		}
		p := &plan{view: c.view, state: c.view.state}
		err = boltpage.Protect(func() error {
			if err := c.view.current(); err != nil {
				return err
			}
			if err := fill(p); err != nil {
				return err
			}
			return p.vet()
		})
		if err == nil {
			err = c.write(c.fileName(c.generation), p)
			// Even a failed commit may have got its meta page out.
			err = cmp.Or(c.viewLatest(), err)
		}
		if !isDamage(err) {
			return err
		}
		c.damage = err
		if rebuilt {
			return err
		}
	}
}

// write has bbolt carry out a plan.
func (c *Catalog) write(name string, p *plan) error {
	err := c.fs.Transact(name, func() error {
		return boltpage.Protect(func() error {
			if err := c.openBolt(name); err != nil {
				return err
			}
			var before int64
			err := c.db.Update(func(tx *bolt.Tx) error {
				before = tx.Size()
				return p.apply(tx)
			})
			if err != nil {
				return err
			}
			return c.db.View(func(tx *bolt.Tx) error {
				c.reserve(tx, before)
				return nil
			})
		})
	})
	if isDamage(err) {
		// bbolt panicked, perhaps holding locks that its Close would wait for. Its
		// mapping leaks, and with it the file lock: hence a new name for each file.
		if c.dbFile != nil {
			_ = c.dbFile.Close()
		}
		c.db, c.dbFile = nil, nil
	} else if err != nil {
		c.closeBolt() // a failed remap leaves it unusable
	}
	return err
}

// reserved is enough pages for a transaction that deletes one item, which can
// mean rewriting a leaf of four of the largest inline objects.
var reserved [80 * boltpage.PageSize]byte

// reserve claims disk blocks just past the pages in use, where the file is
// sparse. bbolt never writes in place, so without them a full disk could refuse
// the very deletions that would make room. A tiny file has no room to give.
func (c *Catalog) reserve(tx *bolt.Tx, before int64) {
	if tx.Size() > 2*int64(len(reserved)) && tx.Size() > before {
		_, _ = c.dbFile.WriteAt(reserved[:], tx.Size())
	}
}

func (c *Catalog) openBolt(name string) (err error) {
	if c.db != nil {
		return nil
	}
	if c.generation > 0 && name == c.fileName(c.generation) {
		c.removeOthers()
	}
	c.db, err = bolt.Open(name, 0o666, &bolt.Options{
		Timeout:      200 * time.Millisecond,
		PageSize:     boltpage.PageSize,
		FreelistType: bolt.FreelistMapType,
		NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (f *os.File, err error) {
			c.dbFile, err = os.OpenFile(name, flag, mode)
			return c.dbFile, err
		},
	})
	return err
}

func (c *Catalog) closeBolt() {
	if c.db != nil {
		_ = c.db.Close()
	}
	c.db, c.dbFile = nil, nil
}

// viewFile shows readers the file of the current generation.
func (c *Catalog) viewFile() error {
	file, err := os.Open(c.fileName(c.generation))
	if err != nil {
		return err
	}
	next, err := load(file, nil)
	if err != nil {
		_ = file.Close()
		return err
	}
	c.show(next)
	return nil
}

// viewLatest shows readers the last commit.
func (c *Catalog) viewLatest() error {
	next, err := load(c.view.file, c.view.mapping)
	if err != nil {
		return err
	}
	if next.damage != nil {
		next.release(c.view) // the old snapshot is the better one to salvage
		return next.damage
	}
	c.show(next)
	return nil
}

func (c *Catalog) show(next *snapshot) {
	c.viewing.Lock()
	old := c.view
	c.view = next
	c.viewing.Unlock()
	old.release(next)
}
