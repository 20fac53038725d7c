package download

import (
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
)

// A Kind is a sort of way in which an object can arrive.
type Kind int

// The kinds.
const (
	Whole    Kind = iota // its own file
	ByPack               // that file or a patch as a range of a pack, which the queue takes only if neighbours wait too
	ByPatch              // a patch or a delta from a local object
	ByChunks             // ranges for the chunks that are not local
)

// A Way is one way in which an object can arrive.
type Way struct {
	Kind  Kind
	Size  int64          // the bytes on the wire, or -1. It includes what an unfinished file holds already
	Form  retention.Form // of the draft that holds those
	patch *Patch
	pack  Place
	table int64 // of Size, the chunk table that is downloaded after the object

	// unproven marks chunks that save nothing as far as is known. The tables may show otherwise.
	unproven bool
}

// A Plan is the ways to try for an object, in order. The last one needs nothing that is local.
type Plan []Way

// Expected returns the way by which the object should arrive.
func (p Plan) Expected() Way { return p[slices.IndexFunc(p, func(w Way) bool { return !w.unproven })] }

// IsLocal reports whether the object can be put together with no network.
func (p Plan) IsLocal() bool { return p[0].Kind == ByChunks && p[0].Size == 0 }

// WantsTables reports whether [Queue.FetchTables] may show the download to be smaller.
func (p Plan) WantsTables() bool { return p[0].Kind == ByChunks && p[0].Size > 0 }

// local is what the player has that bears on an object's download.
type local struct {
	sources map[cache.Digest]int64 // the sizes of the objects that its patches start from

	// The rest is for an object with chunks.
	drafts     [retention.Patched + 1]int64 // the bytes of its unfinished downloads, by form
	hasTable   bool
	someChunks bool  // there is an earlier version, or a part of this one
	missing    int64 // what the chunks that are not known to be local take up on the host
	streamed   bool  // a stream is open, with which only a download by chunks can share bytes
}

// plan puts the way with the fewest bytes still to move first. It has no effects.
func plan(o *Object, l local) Plan {
	whole := Way{Size: o.File.Size}
	if o.Compressed {
		whole.Form = retention.Compressed
	}
	if o.Chunks != nil && o.Size > release.LargeSize && !l.hasTable {
		whole.table = o.Chunks.TableSize // the host may have pruned it by the time that an update needs it
		whole.Size += whole.table
	}
	left := func(w Way) int64 {
		if w.Kind == ByChunks {
			return w.Size
		}
		return w.Size - l.drafts[w.Form]
	}
	ways := whole.orFrom(o.Pack, o)
	if l.someChunks || l.streamed {
		saves := l.missing == 0 || l.missing < left(whole)-whole.table || l.streamed
		if saves || len(o.Chunks.Earlier) > 0 || !l.hasTable {
			ways = slices.Insert(ways, 0, Way{Kind: ByChunks, Size: l.missing, unproven: !saves})
		}
	}
	// If an earlier run went on to another way, trying the patch again would throw that run's bytes away.
	gaveUp := l.drafts[retention.Patched] == 0 && l.drafts != local{}.drafts
	if p := bestPatch(o, l); p != nil && !gaveUp {
		way, at := Way{Kind: ByPatch, Size: p.Size + whole.table, Form: retention.Patched, patch: p, table: whole.table}, 0
		if first := ways[0]; first.Kind == ByChunks && !first.unproven && first.Size <= left(way) {
			at = 1
		}
		ways = slices.Insert(ways, at, way.orFrom(p.Pack, o)...)
	}
	return ways
}

// orFrom returns the way and, before it, the same bytes from a pack, if they are in one and decode in memory.
func (w Way) orFrom(pack Place, o *Object) Plan {
	if pack.URL == "" || w.Size <= 0 || o.Size > release.MaxPackedSize {
		return Plan{w}
	}
	packed := w
	packed.Kind, packed.pack = ByPack, pack
	return Plan{packed, w}
}

// bestPatch returns the smallest usable one, or nil.
func bestPatch(o *Object, l local) (best *Patch) {
	for i, p := range o.Patches {
		from, found := l.sources[p.From]
		usable := found && p.Size < o.File.Size && (p.IsDelta || max(from, o.Size) <= release.MaxPatchSize)
		if usable && (best == nil || p.Size < best.Size) {
			best = &o.Patches[i]
		}
	}
	return best
}

// Plan returns the ways to get an object, given what is local now. It does not use the network.
func (q *Queue) Plan(o *Object) Plan { return plan(o, q.survey(o)) }

func (q *Queue) survey(o *Object) (l local) {
	if len(o.Patches) > 0 {
		l.sources = map[cache.Digest]int64{}
	}
	for _, p := range o.Patches {
		if size, found := o.Local.Size(p.From); found {
			l.sources[p.From] = size
		}
	}
	if o.Chunks == nil {
		return l
	}
	for form := range l.drafts {
		l.drafts[form] = q.cache.DraftSize(o.ID, retention.Form(form))
	}
	l.hasTable, l.streamed = q.cache.Has(o.Chunks.Table), q.sharedSource(o) != nil
	l.someChunks, l.missing = len(o.Chunks.Earlier) > 0 || len(q.cache.Parts(o.digest())) > 0, o.Chunks.File.Size
	if l.someChunks || l.streamed {
		if m, err := q.mapChunks(o); err == nil {
			l.missing = m.missingBytes(m.from(l.drafts[retention.Whole]))
		}
	}
	return l
}
