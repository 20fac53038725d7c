package keeping

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// A keptList is the content that the game has asked to keep playable offline. It lives in
// a record of the cache, which all loaders and processes with the same index URL share.
type keptList struct {
	cache       *retention.Cache
	record      string
	changed     workers.Signal
	prefetching workers.List[*view.Selection]
}

func decodeKept(data []byte) (kept view.Selection) {
	_ = json.Unmarshal(data, &kept) // an empty record keeps nothing; any other was verified, and we wrote it
	return kept
}

func encodeKept(kept view.Selection) []byte {
	data, _ := json.Marshal(kept) // strings always encode
	return data
}

func (k *keptList) read() view.Selection {
	data, _ := k.cache.MirroredRecord(k.record) // an unreadable one keeps nothing
	return decodeKept(data)
}

func (k *keptList) edit(change func(view.Selection) view.Selection) error {
	return k.cache.EditMirroredRecord(k.record,
		func(data []byte) []byte { return encodeKept(change(decodeKept(data))) },
		func(a, b []byte) []byte { return encodeKept(decodeKept(a).Plus(decodeKept(b))) })
}

func (k *keptList) notBeingPrefetched() view.Selection {
	kept := k.read()
	for _, names := range k.prefetching.All() {
		kept = kept.Minus(*names)
	}
	return kept
}

// Kept returns what is kept. Like Keep and Unkeep, it waits for the disk.
func (k *Keeper) Kept() view.Selection { return k.list.read() }

// Keep adds to what is kept.
func (k *Keeper) Keep(names view.Selection) error { return k.editKept(view.Selection.Plus, names) }

// Unkeep takes from what is kept.
func (k *Keeper) Unkeep(names view.Selection) error { return k.editKept(view.Selection.Minus, names) }

func (k *Keeper) editKept(combine func(kept, names view.Selection) view.Selection, names view.Selection) error {
	var grew bool
	err := k.Cache.EditKept(func() error {
		before := k.list.read()
		grew = !combine(before, names).Minus(before).IsEmpty()
		err := k.list.edit(func(kept view.Selection) view.Selection { return combine(kept, names) })
		k.list.changed.Fire()
		return errors.Join(err, k.replacePins())
	})
	if grew {
		k.grew()
	}
	return err
}

// Requires reports whether all of a selection is core or kept in the current index.
func (k *Keeper) Requires(names view.Selection) bool {
	v := k.held().Current
	if v == nil {
		return false
	}
	required := map[string]bool{}
	v.Closure(k.Locator.Required(v, k.Kept()), func(variant index.Variant) { required[variant.Concept()] = true })
	concepts, err := v.Expand(names)
	all := err == nil
	v.Closure(concepts, func(variant index.Variant) { all = all && required[variant.Concept()] })
	return all
}

// IsLocal reports whether a view's form of the kept content is local.
func (k *Keeper) IsLocal(v *view.View) bool {
	concepts, _ := v.Expand(k.Kept()) // what the index lacks is not required of it
	return k.Locator.AllLocal(v, concepts)
}

// addPins pins what the current and the pending index require. What was pinned stays so, as
// it must until its replacement has arrived. The caller is inside the cache's EditKept.
func (k *Keeper) addPins() error { return k.pin(true) }

// replacePins is like addPins, and unpins everything else.
func (k *Keeper) replacePins() error { return k.pin(false) }

func (k *Keeper) pin(add bool) error {
	k.mu.Lock()
	r, views := k.retained, []*view.View{k.retained.Current, k.retained.Pending, k.saved}
	if !k.needsRoom {
		views = append(views, r.LastGood)
	}
	objects := k.objects
	k.mu.Unlock()
	if r.Dev {
		return nil
	}
	// Another loader may have moved the cache on to an index that this one does not use.
	add = add || k.Cache.PinsOtherThan(retention.IndexPins, k.Owner, objects)
	var ids []retention.ID
	for i, v := range views {
		if v != nil && slices.Index(views, v) == i {
			concepts := k.Locator.Required(v, k.Kept())
			for _, v := range v.Upcoming() {
				ids = append(ids, k.Locator.Objects(v, concepts, !add)...)
			}
		}
	}
	return k.Cache.SetPins(retention.KeptPins, k.Owner, ids, add)
}

// CopyBaked copies kept content that only the binary has into the cache. It waits for the disk.
func (k *Keeper) CopyBaked(ctx context.Context, v *view.View, kept view.Selection) error {
	concepts, _ := v.Expand(kept) // what the index lacks is not required of it
	return k.Locator.CopyBaked(ctx, v, concepts)
}
