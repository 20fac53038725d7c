package retention

import (
	"cmp"
	"iter"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/base/pace"
)

// This file decides what to delete. It does no I/O.

// An inventory is what a store holds, or the part of it that is in question.
type inventory struct {
	objects []cache.Entry
	drafts  []cache.DraftEntry // that no download of this process is writing
	notes   []note

	stat   func(cache.Digest) (cache.Entry, bool) // knows the whole store
	pinOf  func(cache.Digest) PinKind
	isHeld func(cache.Digest) bool
	urlsOf func(cache.Digest) []ID
}

func (inv *inventory) has(d cache.Digest) bool {
	_, ok := inv.stat(d)
	return ok
}

// A Named is an object that an index names.
type Named struct {
	ID ID

	// Sources are the earlier versions from which the host has a patch or a delta.
	Sources []cache.Digest

	// These are set if the object has chunks, which any version of the concept may share.
	Concept string
	Table   cache.Digest
}

// wanted returns the objects that are named, and for each that has not arrived, what an update
// would make it from: the newest local version, and the parts of the newest incomplete one.
func (inv *inventory) wanted(named iter.Seq[Named]) map[ID]bool {
	versions, partly := inv.versions(), map[cache.Digest]cache.Entry{}
	for _, n := range inv.notes {
		if part, ok := inv.stat(n.object); ok && n.kind == partNote && part.Used.After(partly[n.owner].Used) {
			partly[n.owner] = cache.Entry{Digest: n.owner, Used: part.Used}
		}
	}
	drafted := map[cache.Key]bool{}
	for _, d := range inv.drafts {
		drafted[d.Key] = true
	}
	wanted := map[ID]bool{}
	for n := range named {
		wanted[n.ID] = true
		own, earlier := cache.Digest(n.ID.Key), n.Sources
		if n.Concept != "" {
			wanted[ByDigest(n.Table)] = true
			earlier = slices.Concat(earlier, versions[conceptKey(n.Concept)])
		}
		if len(earlier) == 0 || inv.has(own) {
			continue
		}
		var whole, incomplete cache.Entry
		for _, d := range earlier {
			if e, ok := inv.stat(d); ok {
				whole = newer(whole, e)
			} else if e, ok := partly[d]; d != own && (ok || ownedBy(cache.Key(d), func(k cache.Key) bool { return drafted[k] })) {
				incomplete = newer(incomplete, cache.Entry{Digest: d, Used: e.Used})
			}
		}
		wanted[ByDigest(whole.Digest)], wanted[ByDigest(incomplete.Digest)] = true, true
	}
	return wanted
}

// versions returns the objects that each concept has had, by its conceptKey.
func (inv *inventory) versions() map[string][]cache.Digest {
	versions := map[string][]cache.Digest{}
	for _, n := range inv.notes {
		if n.kind == versionNote {
			versions[n.scope] = append(versions[n.scope], n.owner)
		}
	}
	return versions
}

func newer(a, b cache.Entry) cache.Entry {
	if a.Digest == (cache.Digest{}) || b.Used.After(a.Used) {
		return b
	}
	return a
}

// A deletion is a list of what is to go.
type deletion struct {
	objects []cache.Entry
	drafts  []cache.DraftEntry
}

func (d deletion) size() int64 {
	size := totalSize(d.drafts)
	for _, e := range d.objects {
		size += e.Size
	}
	return size
}

func (d deletion) digests() []cache.Digest {
	digests := make([]cache.Digest, len(d.objects))
	for i, e := range d.objects {
		digests[i] = e.Digest
	}
	return digests
}

// garbage returns all that is neither wanted, by its digest or by a URL, nor pinned nor held.
// Parts, chunk tables and derived objects share the fate of their owners.
func (inv *inventory) garbage(wanted func(ID) bool) (g deletion) {
	stays := func(d cache.Digest) bool {
		return wanted(ByDigest(d)) || inv.pinOf(d) != Unpinned || slices.ContainsFunc(inv.urlsOf(d), wanted) || inv.isHeld(d)
	}
	needed := map[cache.Digest]bool{}
	for n := range paced(inv.notes) {
		if stays(n.owner) && (n.kind != partNote || !inv.has(n.owner)) {
			needed[n.object] = true
		}
	}
	for e := range paced(inv.objects) {
		if !needed[e.Digest] && !stays(e.Digest) {
			g.objects = append(g.objects, e)
		}
	}
	// A draft is of no use once its object has come by another way, such as a pack.
	resumable := func(key cache.Key) bool {
		return wanted(ID{Key: key}) && !inv.has(cache.Digest(key)) || wanted(ID{key, true})
	}
	for _, d := range inv.drafts {
		if !ownedBy(d.Key, resumable) {
			g.drafts = append(g.drafts, d)
		}
	}
	return g
}

// A rank is an object's place in the order of eviction.
type rank int

const (
	derived   rank = iota // it can be made again without the network
	readAhead             // and nobody has asked for it since
	asked
	spare // it has a SparePin
	ranks
)

// victims returns what a quota may evict, by rank, and in each the least recently used first.
// Chunk tables are not among them, and go with their owners.
func (inv *inventory) victims() (queues [ranks][]cache.Entry, tables map[cache.Digest]cache.Digest) {
	tables = map[cache.Digest]cache.Digest{}
	notes := map[cache.Digest]note{}
	for n := range paced(inv.notes) {
		if n.kind == versionNote && inv.has(n.owner) {
			tables[n.owner] = n.object
		} else if n.kind != derivedNote && n.kind != aheadNote {
			continue
		}
		notes[n.object] = n
	}
	for e := range paced(inv.objects) {
		n, pin := notes[e.Digest], inv.pinOf(e.Digest)
		r := asked
		switch {
		case pin > SparePin || n.kind == versionNote || inv.isHeld(e.Digest):
			continue
		case pin == SparePin:
			r = spare
		case n.kind == derivedNote:
			r = derived
		case n.kind == aheadNote && e.Used.UnixNano() <= n.number:
			r = readAhead
		}
		queues[r] = append(queues[r], e)
	}
	for _, queue := range queues {
		lean.SortFunc(queue, func(a, b cache.Entry) int { return a.Used.Compare(b.Used) })
	}
	return queues, tables
}

// Usage is what a store holds.
type Usage struct {
	Objects      int   // assets, not indexes
	Bytes        int64 // their size
	KeptBytes    int64 // the part of Bytes that is pinned
	IndexBytes   int64
	PartialBytes int64
	DerivedBytes int64
	FolderBytes  int64 // beside the store, so the caller fills it in
}

func (inv *inventory) usage() (u Usage) {
	sums := map[noteKind]*int64{partNote: &u.PartialBytes, versionNote: &u.IndexBytes, indexNote: &u.IndexBytes, derivedNote: &u.DerivedBytes}
	noted := map[cache.Digest]*int64{}
	for _, n := range inv.notes {
		noted[n.object] = cmp.Or(sums[n.kind], noted[n.object])
	}
	for e := range paced(inv.objects) {
		switch pin := inv.pinOf(e.Digest); {
		case pin == IndexPin:
			u.IndexBytes += e.Size
		case pin != Unpinned:
			u.Objects, u.Bytes, u.KeptBytes = u.Objects+1, u.Bytes+e.Size, u.KeptBytes+e.Size
		case noted[e.Digest] != nil:
			*noted[e.Digest] += e.Size
		default:
			u.Objects, u.Bytes = u.Objects+1, u.Bytes+e.Size
		}
	}
	u.PartialBytes += totalSize(inv.drafts)
	return u
}

func totalSize(drafts []cache.DraftEntry) (size int64) {
	for _, d := range drafts {
		size += d.Size
	}
	return size
}

// ownedBy reports whether a draft is for one of the objects in a set.
func ownedBy(draft cache.Key, has func(cache.Key) bool) bool {
	return slices.ContainsFunc([]Form{Whole, Compressed, Patched}, func(f Form) bool { return has(ID{Key: draft}.DraftKey(f)) })
}

// paceEvery is how many lookups take about a millisecond in a browser.
const paceEvery = 256

// paced yields a list's items, and lets the game run meanwhile.
func paced[T any](list []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i, item := range list {
			if !yield(item) {
				return
			}
			if (i+1)%paceEvery == 0 {
				pace.Yield()
			}
		}
	}
}
