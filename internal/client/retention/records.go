package retention

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
)

// A record's name starts with the version of its format.
const (
	aliasPrefix    = "v1/url/"
	fallbackPrefix = "v1/fallback/"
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
	b := &c.books
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.aliasWrites.Add(1)
	old, had := c.Alias(id)
	if err := c.SetRecord(recordName(aliasPrefix, id), append(a.Digest[:], data...)); err != nil {
		return err
	}
	if had && old.Digest != a.Digest {
		c.replaced.Store(true)
	}
	if b.urls != nil {
		b.urls[old.Digest] = slices.DeleteFunc(b.urls[old.Digest], func(other ID) bool { return other == id })
		b.addAlias(id, a)
	}
	return nil
}

// recordedURLs returns the identities about which something is recorded.
func (c *Cache) recordedURLs() ([]ID, error) {
	aliases, aliasErr := c.listIDs(aliasPrefix)
	fallbacks, err := c.listIDs(fallbackPrefix)
	return append(aliases, fallbacks...), errors.Join(aliasErr, err)
}

// forgetURLs deletes what is recorded about those of the URLs whose objects are gone. It needs deleteMu.
func (c *Cache) forgetURLs(urls []ID) (err error) {
	for id := range paced(urls) {
		err = errors.Join(err, c.forgetURL(id))
	}
	if len(urls) > 0 {
		c.books.mu.Lock()
		defer c.books.mu.Unlock()
		c.books.aliasesRead = -1
	}
	return err
}

func (c *Cache) forgetURL(id ID) error {
	c.books.mu.Lock() // so that no alias is set meanwhile
	defer c.books.mu.Unlock()
	d, known := c.DigestOf(id)
	about := []cache.Digest{id.Mark()}
	if known {
		about = append(about, d)
	}
	isGone := func() bool { return !known || !c.Has(d) }
	return errors.Join(c.forget(recordName(aliasPrefix, id), isGone, about...), c.forget(recordName(fallbackPrefix, id), isGone, about...))
}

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
	names, err := c.ListRecords(prefix)
	for _, name := range names {
		if err == nil {
			err = c.SetRecord(name, nil)
		}
	}
	return err
}
