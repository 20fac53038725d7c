package retention

import (
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/satchel/satchel/cache"
)

// A record's name starts with the version of its format.
const (
	aliasPrefix    = "v1/url/"
	fallbackPrefix = "v1/fallback/"
	pinPrefix      = "v1/pins/"
)

// An Alias says what a URL gave when it was last downloaded.
type Alias struct {
	Digest       cache.Digest `json:"-"`
	Size         int64        `json:"size"`
	ETag         string       `json:"etag,omitempty"`
	LastModified string       `json:"lastModified,omitempty"`

	// When holds the variables that made the URL, with which collection finds out
	// whether an index still names it.
	When map[string]string `json:"when,omitempty"`
}

func recordName(prefix string, id ID) string { return prefix + hex.EncodeToString(id.Key[:]) }

// Alias returns what is known about a hashless object.
func (c *Cache) Alias(id ID) (a Alias, ok bool) {
	data, err := c.Record(recordName(aliasPrefix, id))
	if err != nil || len(data) < len(a.Digest) {
		return a, false
	}
	a.Digest = cache.Digest(data)
	err = json.Unmarshal(data[len(a.Digest):], &a)
	return a, err == nil
}

// SetAlias records what a URL gave.
func (c *Cache) SetAlias(id ID, a Alias) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	c.pinCache = nil // a pin may stand for another object now
	c.account.notePinned(a.Digest)
	c.variables.add(a.When)
	return c.SetRecord(recordName(aliasPrefix, id), append(a.Digest[:], data...))
}

// Aliases returns the identities that have an alias.
func (c *Cache) Aliases() ([]ID, error) { return c.listIDs(aliasPrefix) }

func (c *Cache) listIDs(prefix string) ([]ID, error) {
	names, err := c.ListRecords(prefix)
	var ids []ID
	for _, name := range names {
		if key, err := hex.DecodeString(name[len(prefix):]); err == nil && len(key) == len(cache.Key{}) {
			ids = append(ids, ID{cache.Key(key), true})
		}
	}
	return ids, err
}

// DigestOf returns the digest that an identity stands for, if it is known.
func (c *Cache) DigestOf(id ID) (cache.Digest, bool) {
	if !id.Hashless {
		return cache.Digest(id.Key), true
	}
	a, ok := c.Alias(id)
	return a.Digest, ok
}

// FellBack reports whether a request for a URL has ever been served by a fallback.
// The URL may exist by now, but no caller needs to wait to find that out.
func (c *Cache) FellBack(id ID) bool {
	_, err := c.Record(recordName(fallbackPrefix, id))
	return err == nil
}

// SetFellBack records what FellBack reports.
func (c *Cache) SetFellBack(id ID) error {
	if c.FellBack(id) {
		return nil
	}
	return c.SetRecord(recordName(fallbackPrefix, id), []byte{1})
}

// DeleteRecords deletes the records whose names start with prefix.
func (c *Cache) DeleteRecords(prefix string) error {
	names, err := c.listWithMirrored(prefix)
	c.mirror.mu.Lock()
	defer c.mirror.mu.Unlock()
	err = errors.Join(err, c.mirror.deleteBackups(prefix))
	for _, name := range names {
		if err == nil {
			delete(c.mirror.records, name)
			err = c.SetRecord(name, nil)
		}
	}
	return err
}
