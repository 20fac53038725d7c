package keeping

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// protection is what a keeper holds and pins.
type protection struct {
	keptPins, sparePins, indexPins *retention.Pins

	indexObjects []retention.ID // as this loader last read or saved them
	indexHolds   map[*view.Snapshot]func()
	groups       map[groupKey]retention.PinGroup // as last pinned; nil until then
	extra        extraViews
	player       *player
	released     bool
}

func newProtection(c *retention.Cache, owner string) protection {
	p := protection{
		keptPins: c.NewPins(retention.KeptPin, owner), sparePins: c.NewPins(retention.SparePin, owner),
		indexPins: c.NewPins(retention.IndexPin, owner), indexHolds: map[*view.Snapshot]func(){},
	}
	p.indexObjects = p.indexPins.Stored()
	return p
}

func (p *protection) release() {
	p.released = true
	p.keptPins.Release()
	p.sparePins.Release()
	p.indexPins.Release()
	for _, release := range p.indexHolds {
		release()
	}
}

// snapshots returns the indexes that the loader retains or uses.
func (k *Keeper) snapshots() (all map[*view.Snapshot]bool, dev bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.retained
	all = map[*view.Snapshot]bool{}
	for _, v := range distinct(r.Current, r.Pending, r.LastGood) {
		all[v.Snapshot] = true
	}
	for _, s := range slices.AppendSeq(slices.Clip(r.Others), maps.Keys(k.used)) {
		all[s] = true
	}
	return all, r.Dev
}

// distinct leaves out nil and what is there twice.
func distinct(views ...*view.View) (all []*view.View) {
	for _, v := range views {
		if v != nil && !slices.Contains(all, v) {
			all = append(all, v)
		}
	}
	return all
}

// holdIndexes shows every process which indexes the loader retains or uses, and returns them.
func (k *Keeper) holdIndexes() (_ []*view.Snapshot, err error) {
	k.protecting.Lock()
	defer k.protecting.Unlock()
	all, dev := k.snapshots()
	for s := range all {
		if k.released || dev {
			break
		}
		if k.indexHolds[s] == nil {
			k.indexHolds[s] = k.Cache.Hold(s.Digest)
		}
		err = errors.Join(err, k.Cache.NoteIndex(indexOf(s)))
	}
	for s, release := range k.indexHolds {
		if !all[s] {
			release()
			delete(k.indexHolds, s)
		}
	}
	return slices.Collect(maps.Keys(all)), err
}

func indexOf(s *view.Snapshot) retention.Index {
	return retention.Index{Text: s.Digest, Base: s.Base.String()}
}

func (k *Keeper) pinIndexes(objects []cache.Digest) error {
	k.protecting.Lock()
	defer k.protecting.Unlock()
	var ids []retention.ID
	for _, d := range objects {
		ids = append(ids, retention.ByDigest(d))
	}
	var dropped []cache.Digest
	for _, id := range k.indexObjects {
		if !slices.Contains(ids, id) {
			dropped = append(dropped, cache.Digest(id.Key))
		}
	}
	k.indexObjects = ids
	if err := k.indexPins.Set(retention.NewPinGroup(ids)); err != nil {
		return err
	}
	return k.Cache.DropIndexObjects(dropped)
}

// A part is a piece of what is required, whose objects are pinned as a group. So a change of the
// kept list costs only as much as the parts that it changes.
type part struct {
	key   string
	names view.Selection // empty for the core
}

// conceptsPerPart is for concepts that are kept by their own names.
const conceptsPerPart = 256

func partsOf(kept view.Selection) []part {
	parts := []part{{key: "core"}}
	if kept.All {
		return append(parts, part{"all", view.Selection{All: true}})
	}
	for i, name := range kept.Bundles {
		parts = append(parts, part{"bundle " + name, view.Selection{Bundles: kept.Bundles[i : i+1]}})
	}
	for names := range slices.Chunk(kept.Concepts, conceptsPerPart) {
		parts = append(parts, part{fmt.Sprintf("%q", names), view.Selection{Concepts: names}})
	}
	return parts
}

func (k *Keeper) conceptsOf(v *view.View, p part) []string {
	if p.names.IsEmpty() {
		return k.Locator.Required(v, p.names)
	}
	return expand(v, p.names)
}

type groupKey struct {
	view *view.View
	part string
}

// Protect pins the core and kept content of every index with which this or the next run may play,
// and unpins the rest. As a spare, it pins that of the last good index and of the other players.
func (k *Keeper) Protect() error {
	k.protecting.Lock()
	defer k.protecting.Unlock()
	r, kept := k.held(), k.Kept()
	if k.released || r.Dev || r.Current == nil {
		return nil
	}
	var err error
	if !kept.IsEmpty() || len(r.Current.Index.Core()) > 0 {
		err = k.notePlayer(r.Current)
	}
	k.findExtraViews(r)
	firm, spare, groups := k.groupsFor(r, kept)
	k.groups = groups
	return errors.Join(err, k.sparePins.Set(spare...), k.keptPins.Set(firm...))
}

// groupsFor returns what to pin for a kept list, and those groups that are worth remembering. It
// needs k.protecting.
func (k *Keeper) groupsFor(r Retained, kept view.Selection) (firm, spare []retention.PinGroup, groups map[groupKey]retention.PinGroup) {
	parts, groups := partsOf(kept), map[groupKey]retention.PinGroup{}
	groupsOf := func(views []*view.View) (all []retention.PinGroup) {
		for _, v := range views {
			for _, p := range parts {
				key := groupKey{v, p.key}
				g, final := k.groups[key]
				if !final {
					g, final = k.groupOf(v, p)
				}
				if all = append(all, g); final {
					groups[key] = g
				}
			}
		}
		return all
	}
	return groupsOf(distinct(append(slices.Clip(k.extra.stored), r.Current, r.Pending, r.saved)...)),
		groupsOf(distinct(append(k.extra.ofPlayers(), r.LastGood)...)), groups
}

// groupOf returns a part's objects. The group is not final while it has stand-ins.
func (k *Keeper) groupOf(v *view.View, p part) (_ retention.PinGroup, final bool) {
	var all []retention.ID
	concepts, final := k.conceptsOf(v, p), true
	for _, v := range v.Upcoming() {
		ids, standIns := k.Locator.Objects(v, concepts)
		all, final = slices.Concat(all, ids, standIns), final && len(standIns) == 0
	}
	return retention.NewPinGroup(all), final
}

// repair writes again what the cache has lost or refused, or another loader has taken away.
func (k *Keeper) repair() error {
	err := k.list.save()
	k.protecting.Lock()
	begun := k.groups != nil
	if !k.released && len(k.indexPins.Stored()) == 0 {
		err = errors.Join(err, k.indexPins.Set(retention.NewPinGroup(k.indexObjects)))
	}
	k.protecting.Unlock()
	if begun {
		err = errors.Join(err, k.Protect())
	}
	return err
}

// extraViews are those whose kept content matters although this loader does not play with them.
type extraViews struct {
	from extraSources

	// stored has the indexes to which another loader has moved the cache on, as this player sees them.
	stored []*view.View

	players []playerViews
}

type extraSources struct {
	current, pending *view.View
	indexes, players string
}

// playerViews are the current and the pending index as another player sees them.
type playerViews struct{ current, pending *view.View }

func (e *extraViews) ofPlayers() (all []*view.View) {
	for _, p := range e.players {
		all = append(all, p.current, p.pending)
	}
	return all
}

// findExtraViews keeps the same views while nothing changes, since groups are remembered by view.
// It needs k.protecting.
func (k *Keeper) findExtraViews(r Retained) {
	own, _ := k.snapshots()
	foreign := slices.DeleteFunc(k.indexPins.Stored(), func(id retention.ID) bool { return slices.Contains(k.indexObjects, id) })
	for s := range own {
		foreign = slices.DeleteFunc(foreign, func(id retention.ID) bool { return id == retention.ByDigest(s.Digest) })
	}
	players := k.otherPlayers()
	from := extraSources{r.Current, r.Pending, fmt.Sprint(foreign), fmt.Sprint(players)}
	if from == k.extra.from {
		return
	}
	k.extra = extraViews{from: from}
	for _, p := range players {
		k.extra.players = append(k.extra.players, playerViews{p.sees(r.Current), p.sees(r.Pending)})
	}
	if len(foreign) > 0 {
		stored, _ := k.Stored(k.Cache) // the next run cannot start with an unreadable one
		for _, s := range stored {
			if slices.Contains(foreign, retention.ByDigest(s.Digest)) {
				whole, _ := s.Whole(k.Cache) // nor with an unreadable part
				k.extra.stored = append(k.extra.stored, view.New(cmp.Or(whole, s), r.Current.Setting))
			}
		}
	}
}

func (k *Keeper) extraViews() extraViews {
	k.protecting.Lock()
	defer k.protecting.Unlock()
	return k.extra
}
