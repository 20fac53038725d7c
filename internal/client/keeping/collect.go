package keeping

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// Collect deletes what no retained index names, for any profile, and returns the bytes freed.
func Collect(c *retention.Cache, stored Stored) (int64, error) {
	indexes := c.IndexesInUse()
	others, err := stored(c)
	if err != nil {
		return 0, err
	}
	for _, x := range others {
		indexes[x.Key()] = x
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
// bytes freed. The indexes stay, unless forget is given: it deletes the records that name them.
func Clear(c *retention.Cache, forget func(*retention.Cache) error) (freed int64, _ error) {
	err := c.EditKept(func() error {
		err := errors.Join(c.DeleteRecords(retention.KeptPrefix), c.Unpin(retention.KeptPins))
		if forget != nil {
			err = errors.Join(err, forget(c), c.Unpin(retention.IndexPins))
		}
		if err == nil {
			freed, err = c.DeleteExcept(func(retention.ID) bool { return false })
		}
		return err
	})
	return freed, err
}
