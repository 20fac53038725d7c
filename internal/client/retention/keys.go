package retention

import (
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
)

// The cache remembers the key of each bundle that has been unlocked. With it, a run that does not
// unlock the bundle still updates what is kept of it, and collection knows its objects. The
// cache holds the bundle's content in the open anyway.
const keysPrefix = "v1/keys/"

// RememberKey stores a bundle's key.
func (c *Cache) RememberKey(k seal.Key) error {
	if _, ok := c.KeyTo(release.Lock{KeyID: k.ID()}); ok {
		return nil
	}
	return c.SetRecord(keysPrefix+k.ID().String(), k[:])
}

// KeyTo returns the key that a lock publishes, or that has been remembered for it.
func (c *Cache) KeyTo(l release.Lock) (seal.Key, bool) {
	if data, err := c.Record(keysPrefix + l.KeyID.String()); err == nil && len(data) == len(seal.Key{}) {
		return seal.Key(data), true
	}
	return seal.Fit(l)
}

// ForgetKeys deletes the remembered keys.
func (c *Cache) ForgetKeys() error { return c.DeleteRecords(keysPrefix) }
