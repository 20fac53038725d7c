package keeping

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// tidy brings the holds on indexes up to date, and collects if an index has been given up, by this
// process or another. Otherwise it reads only a few records.
func (k *Keeper) tidy() {
	k.sweeping.Lock()
	defer k.sweeping.Unlock()
	_, err := k.holdIndexes()
	if r := k.held(); r.Settled && r.Current != nil && !r.Dev && k.Cache.ReadOnly() == nil {
		if _, due := k.Cache.Indexes(); due {
			_, err = collect(k.Cache, k.Stored, k.ownIndexes)
		}
	}
	if err = errors.Join(err, k.list.save()); err != nil {
		k.Log.Warn("the cache could not be tidied", "error", err)
	}
}

func (k *Keeper) ownIndexes() []*view.Snapshot {
	own, _ := k.holdIndexes() // on a full disk, deleting is the cure
	return own
}

// Usage measures the cache, once any collection that is due has ended.
func (k *Keeper) Usage() (retention.Usage, error) {
	k.tidy()
	u, err := k.Cache.Usage()
	if r := k.held(); r.Dev && r.Current != nil { // its content is kept without pins
		u.KeptBytes = 0
		ids, standIns := k.Locator.Objects(r.Current, k.Locator.Required(r.Current, k.Kept()))
		counted := map[retention.ID]bool{}
		for _, id := range append(ids, standIns...) {
			if e, err := k.Cache.Stat(cache.Digest(id.Key)); err == nil && !counted[id] {
				u.KeptBytes, counted[id] = u.KeptBytes+e.Size, true
			}
		}
	}
	return u, err
}

// Collect is [Collect] for a running loader.
func (k *Keeper) Collect() (freed int64, _ error) {
	k.sweeping.Lock()
	defer k.sweeping.Unlock()
	defer compact(k.Cache)
	return collect(k.Cache, k.Stored, k.ownIndexes)
}

// Collect deletes what no stored or running loader needs, for any profile, and returns the bytes freed.
func Collect(c *retention.Cache, stored Stored) (freed int64, _ error) {
	defer compact(c)
	return collect(c, stored, func() []*view.Snapshot { return nil })
}

// compact is for a caller who wants room back now. Otherwise later downloads use that room.
func compact(c *retention.Cache) { _ = c.Compact() }

func collect(c *retention.Cache, stored Stored, own func() []*view.Snapshot) (int64, error) {
	_ = c.DeleteRecords("v1/starts/") // nothing reads these, so a failure costs nothing
	return c.Collect(func() (iter.Seq[retention.Named], error) {
		indexes, err := retainedIndexes(c, stored, own())
		values, valuesErr := c.PathVariables()
		return func(yield func(retention.Named) bool) {
			for _, s := range indexes {
				for _, p := range s.Parts {
					if !yield(retention.Named{ID: retention.ByDigest(p.Digest)}) {
						return
					}
				}
				for n := range s.Named(s.Index.Concepts(""), values) {
					if !yield(n) {
						return
					}
				}
			}
		}, errors.Join(err, valuesErr)
	})
}

// retainedIndexes returns a loader's own indexes, the stored ones, and those that other loaders hold,
// each with the bundles that any run has unlocked.
func retainedIndexes(c *retention.Cache, stored Stored, own []*view.Snapshot) (map[retention.Index]*view.Snapshot, error) {
	others, err := stored(c)
	all := map[retention.Index]*view.Snapshot{}
	for _, s := range append(others, own...) {
		all[indexOf(s)] = s
	}
	held, _ := c.Indexes()
	for _, x := range held {
		if all[x] != nil {
			continue
		}
		// An index that is lost retains nothing. Any other failure must not look like that.
		text, readErr := c.ReadAll(x.Text)
		if errors.Is(readErr, cache.ErrMissing) {
			continue
		}
		parsed, parseErr := index.Parse(text)
		if err = errors.Join(err, readErr, parseErr); err == nil {
			all[x] = &view.Snapshot{Index: parsed, Digest: x.Text, Base: view.BaseOf(x.Base)}
		}
	}
	for x, s := range all {
		whole, wholeErr := s.Whole(c)
		all[x], err = cmp.Or(whole, s), errors.Join(err, wholeErr)
	}
	return all, err
}

// Remove deletes every variant of some concepts, except what is pinned or open, and returns the bytes freed.
func (k *Keeper) Remove(from *view.Snapshot, concepts []string) (freed int64, _ error) {
	named, err := k.versions(from, concepts)
	if err != nil {
		return 0, err
	}
	defer compact(k.Cache)
	return k.Cache.Remove(named)
}

// versions yields the objects of some concepts in an index, and in the retained ones from the same place.
func (k *Keeper) versions(from *view.Snapshot, concepts []string) (iter.Seq[retention.Named], error) {
	values, err := k.Cache.PathVariables()
	indexes, _ := retainedIndexes(k.Cache, k.Stored, []*view.Snapshot{from}) // one that cannot be read leaves its version
	return func(yield func(retention.Named) bool) {
		for _, s := range indexes {
			if s.Base.String() != from.Base.String() {
				continue
			}
			for n := range s.Named(slices.Values(concepts), values) {
				if !yield(n) {
					return
				}
			}
		}
	}, err
}

// Footprint returns the bytes that some concepts take in the cache, and those that Remove would
// free after an Unkeep of names.
func (k *Keeper) Footprint(from *view.Snapshot, concepts []string, names view.Selection) (size, freed int64, _ error) {
	k.tidy()
	_ = k.Protect() // on a full disk, this is what a player needs most
	named, err := k.versions(from, concepts)
	if err != nil {
		return 0, 0, err
	}
	k.protecting.Lock()
	defer k.protecting.Unlock()
	after := map[*retention.Pins][]retention.PinGroup{}
	if r := k.held(); !r.Dev {
		after[k.keptPins], after[k.sparePins], _ = k.groupsFor(r, k.Kept().Minus(names))
	}
	return k.Cache.Footprint(named, after)
}

// Clear is [Clear] for a running loader, which has unkept everything. Its core goes too.
func (k *Keeper) Clear() (freed int64, _ error) {
	k.protecting.Lock()
	defer k.protecting.Unlock()
	k.keptPins.Release()
	k.sparePins.Release()
	k.groups = nil
	return Clear(k.Cache, nil)
}

// Clear empties every kept list, deletes every asset that no running loader keeps or has open, and
// returns the bytes freed. The indexes stay, unless forget is given: it deletes their records.
func Clear(c *retention.Cache, forget func(*retention.Cache) error) (freed int64, _ error) {
	err := errors.Join(c.DeleteBackups(), c.DeleteRecords(keptPrefix), c.DeleteRecords(playersPrefix), c.Unpin(retention.KeptPin, retention.SparePin))
	if forget != nil {
		err = errors.Join(err, forget(c), c.Unpin(retention.IndexPin))
	}
	if err != nil {
		return 0, err
	}
	defer compact(c)
	return c.Collect(func() (iter.Seq[retention.Named], error) { return slices.Values([]retention.Named{}), nil })
}
