package retention

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/cache"
)

// A mirror holds in memory the records that no download could bring back: the kept lists
// and the pins. A running loader trusts it over the store, so neither damage nor a full
// disk can change them. It gives way only to what another process has written.
type mirror struct {
	backupDir string // or ""

	mu      sync.Mutex // guards records, and orders the writes of those records
	records map[string]*mirrored
}

type mirrored struct {
	value   []byte // empty for a record that does not exist
	changes int64  // the store's OutsideChanges when it was read

	// own is what this process has added, which no other can take away. merge adds it to a
	// value, and is nil if this process has not written the record.
	own   []byte
	merge func(value, own []byte) []byte
}

func (m *mirrored) withOwn(value []byte) []byte {
	if len(m.own) == 0 {
		return value
	}
	return m.merge(value, m.own)
}

// A browser's store does not say when another tab has written, so memory would go stale.
const otherTabsWrite = runtime.GOOS == "js"

// mirrored returns a record, up to date. It needs mirror.mu.
func (c *Cache) mirrored(name string) (*mirrored, error) {
	m, changes := c.mirror.records[name], c.OutsideChanges()
	if m != nil && m.changes == changes {
		return m, nil
	}
	value, err := c.Record(name)
	if err != nil && !errors.Is(err, cache.ErrMissing) {
		return nil, err
	}
	switch {
	case err == nil:
	case m == nil:
		value = c.mirror.readBackup(name)
	case strings.HasPrefix(name, KeptPrefix): // another process's Clear spares what this one keeps
		value = m.value
	}
	if m == nil {
		m = new(mirrored)
	}
	m.value, m.changes = m.withOwn(value), changes
	if !otherTabsWrite {
		c.mirror.records[name] = m
	}
	return m, nil
}

// MirroredRecord returns a mirrored record, which is empty if there is none. The caller must not change it.
func (c *Cache) MirroredRecord(name string) ([]byte, error) {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	m, err := c.mirrored(name)
	if err != nil {
		return nil, err
	}
	return m.value, nil
}

// EditMirroredRecord changes a record that holds a set, without losing what another process
// adds meanwhile. edit adds or removes members, and merge returns the union of two sets. If
// the store refuses the change, it holds all the same for this run, and
// [Cache.RestoreRecords] tries again.
func (c *Cache) EditMirroredRecord(name string, edit func(set []byte) []byte, merge func(a, b []byte) []byte) error {
	return c.editMirrored(name, edit, edit, merge)
}

// editMirrored is EditMirroredRecord with a separate edit for this process's own part.
func (c *Cache) editMirrored(name string, edit, editOwn func([]byte) []byte, merge func(a, b []byte) []byte) error {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	m, err := c.mirrored(name)
	if err != nil {
		return err
	}
	m.value, m.own, m.merge = edit(m.value), editOwn(m.own), merge
	return c.storeMirrored(name, m, edit)
}

// storeMirrored brings the store into line with memory. If another process writes the record
// first, redo makes the same change to that one's value.
func (c *Cache) storeMirrored(name string, m *mirrored, redo func([]byte) []byte) error {
	c.mirror.writeBackup(name, m.value)
	stored, _ := c.Record(name) // an unreadable one differs
	value, current := m.value, m.changes == c.OutsideChanges()
	if bytes.Equal(stored, value) {
		return nil
	}
	return c.UpdateRecord(name, func(old []byte) []byte {
		if len(old) == 0 || current && bytes.Equal(old, stored) {
			return value
		}
		return redo(old)
	})
}

// listWithMirrored is ListRecords, with the mirrored records that the store has lost.
func (c *Cache) listWithMirrored(prefix string) ([]string, error) {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	names, err := c.ListRecords(prefix)
	for name := range c.mirror.records {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// RestoreRecords writes the mirrored records that the store has lost or refused, or from
// which another process has taken this one's part.
func (c *Cache) RestoreRecords() (err error) {
	c.markHashlessPins()
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	for name := range c.mirror.records {
		m, readErr := c.mirrored(name)
		if readErr == nil {
			now := *m // the store may call withOwn later
			readErr = c.storeMirrored(name, m, now.withOwn)
		}
		err = errors.Join(err, readErr)
	}
	return err
}
