package indexes

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// Collect deletes what no retained index names, for any profile, and returns the bytes freed.
func Collect(c *retention.Cache) (int64, error) {
	indexes, err := retained(c)
	if err != nil {
		return 0, err
	}
	values, err := pathVariables(c)
	if err != nil {
		return 0, err
	}
	named := map[retention.ID]bool{}
	for _, x := range indexes {
		x.VisitObjects(values, func(id retention.ID) { named[id] = true })
	}
	return c.DeleteExcept(func(id retention.ID) bool { return named[id] })
}

// retained returns the indexes that a loader is using, and those that a state record names.
func retained(c *retention.Cache) (map[string]retention.Index, error) {
	all := c.IndexesInUse()
	names, err := c.ListRecords(statePrefix)
	for _, name := range names {
		stored, _ := readState(c, name)
		for _, x := range stored.indexes() {
			key := view.KeyOf(cache.Digest(x.Text), x.Base)
			if all[key] != nil {
				continue
			}
			// An index that is lost retains nothing. Any other failure must not look like that.
			if r, err := x.unread().load(c); err == nil {
				all[key] = r.Snapshot
			} else if !errors.Is(err, cache.ErrMissing) {
				return nil, err
			}
		}
	}
	return all, err
}

func pathVariables(c *retention.Cache) ([]map[string]string, error) {
	c.ReloadPathVariables()
	return c.PathVariables()
}

// Remove deletes every variant of some concepts, except what is pinned or open, and returns the bytes freed.
func Remove(c *retention.Cache, from *view.Snapshot, concepts []string) (int64, error) {
	values, err := pathVariables(c)
	if err != nil {
		return 0, err
	}
	var ids []retention.ID
	from.VisitObjectsOf(slices.Values(concepts), values, func(id retention.ID) { ids = append(ids, id) })
	return c.Remove(ids)
}

// Clear empties every kept list, deletes every asset that is not open, and returns the
// bytes freed. The indexes stay, unless withIndexes is set.
func Clear(c *retention.Cache, withIndexes bool) (freed int64, _ error) {
	err := c.EditKept(func() error {
		err := errors.Join(c.DeleteRecords(retention.KeptPrefix), c.Unpin(retention.KeptPins))
		if withIndexes {
			err = errors.Join(err, c.DeleteRecords(statePrefix), c.DeleteRecords(startsPrefix), c.DeleteRecords(verdictsPrefix), c.Unpin(retention.IndexPins))
		}
		if err == nil {
			freed, err = c.DeleteExcept(func(retention.ID) bool { return false })
		}
		return err
	})
	return freed, err
}
