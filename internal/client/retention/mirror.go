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
// disk can change them.
type mirror struct {
	backupDir string // or ""

	mu     sync.Mutex        // guards values, and orders the writes of those records
	values map[string][]byte // empty for a record that does not exist
}

// In a browser other tabs write to the store too, so memory would go stale.
const otherTabsWrite = runtime.GOOS == "js"

func (m *mirror) remember(name string, value []byte) {
	if !otherTabsWrite {
		m.values[name] = value
	}
}

// MirroredRecord returns a mirrored record, which is empty if there is none. The caller must not change it.
func (c *Cache) MirroredRecord(name string) ([]byte, error) {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	if value, ok := c.mirror.values[name]; ok {
		return value, nil
	}
	value, err := c.Record(name)
	if err != nil && !errors.Is(err, cache.ErrMissing) {
		return nil, err
	}
	if err != nil {
		value = c.mirror.readBackup(name)
	}
	c.mirror.remember(name, value)
	return value, nil
}

// SetMirroredRecord replaces a mirrored record. If the store refuses it, it holds all the same
// for this run, and [Cache.RestoreRecords] tries again.
func (c *Cache) SetMirroredRecord(name string, value []byte) error {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	c.mirror.remember(name, value)
	c.mirror.writeBackup(name, value)
	return c.SetRecord(name, value)
}

// listWithMirrored is ListRecords, with the mirrored records that the store has lost.
func (c *Cache) listWithMirrored(prefix string) ([]string, error) {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	names, err := c.ListRecords(prefix)
	for name := range c.mirror.values {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// RestoreRecords writes the mirrored records that the store has lost or refused.
func (c *Cache) RestoreRecords() (err error) {
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	for name, value := range c.mirror.values {
		c.mirror.writeBackup(name, value)
		if stored, _ := c.Record(name); !bytes.Equal(stored, value) { // an unreadable one differs
			err = errors.Join(err, c.SetRecord(name, value))
		}
	}
	return err
}
