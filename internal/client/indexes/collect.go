package indexes

import (
	"errors"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// Stored returns the indexes that any state record in the cache names.
func Stored(c *retention.Cache) (all []*view.Snapshot, _ error) {
	names, err := c.ListRecords(statePrefix)
	for _, name := range names {
		stored, _ := readState(c, name)
		for _, x := range stored.indexes() {
			// An index that is lost retains nothing. Any other failure must not look like that.
			if r, err := x.unread().load(c); err == nil {
				all = append(all, r.Snapshot)
			} else if !errors.Is(err, cache.ErrMissing) {
				return nil, err
			}
		}
	}
	return all, err
}

// Forget deletes the state records.
func Forget(c *retention.Cache) error {
	return errors.Join(c.DeleteRecords(statePrefix), c.DeleteRecords(startsPrefix), c.DeleteRecords(verdictsPrefix))
}
