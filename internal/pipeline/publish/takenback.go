package publish

import (
	"context"
	"reflect"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// findTakenBack returns the sequence of the rollback, or of the withdrawal of a rollout, with
// which the content of one of the ranges last left a channel. It returns zero if there is none.
// History has the newest first. Only a channel that has taken something back costs a read of an index.
func findTakenBack(ctx context.Context, indexes destination.Reader, history []destination.Record, ranges []release.Range) uint64 {
	for _, r := range ranges {
		matches := contentMatcher(ctx, indexes, r)
		had := func(old destination.Record) bool { return slices.ContainsFunc(old.Head.AllRanges(), matches) }
		for i, old := range history {
			by := takenBackBy(history[:i], old.Head)
			if by != 0 && had(old) {
				if !slices.ContainsFunc(history[:i], had) { // otherwise it has been out again since
					return by
				}
				break
			}
		}
	}
	return 0
}

// takenBackBy returns the sequence of the first of the later releases that withdrew a head's
// rollout or went back to before it, or zero.
func takenBackBy(later []destination.Record, head *release.Head) uint64 {
	for i, r := range slices.Backward(later) {
		withdrew := head.Rollout != nil && r.Head.Rollout == nil && destination.SameContent(r.Head.Indexes, head.Indexes)
		if i == len(later)-1 && (withdrew || r.Restores != 0) || r.Restores != 0 && r.Restores < head.Sequence {
			return r.Head.Sequence
		}
	}
	return 0
}

// contentMatcher returns a function that tells whether a range gives the same clients the same
// content as r. Two builds of one source have other indexes if they follow other releases.
func contentMatcher(ctx context.Context, indexes destination.Reader, r release.Range) func(release.Range) bool {
	var want *release.Index
	known := map[release.Digest]bool{r.SHA256: true}
	return func(other release.Range) bool {
		if other.MinVersion != r.MinVersion {
			return false
		}
		if _, ok := known[other.SHA256]; !ok {
			if want == nil {
				want = readContent(ctx, indexes, r)
			}
			known[other.SHA256] = want != nil && reflect.DeepEqual(want, readContent(ctx, indexes, other))
		}
		return known[other.SHA256]
	}
}

// readContent returns an index without the ways to download its objects, or nil if it cannot be read.
func readContent(ctx context.Context, indexes destination.Reader, r release.Range) *release.Index {
	x, err := destination.ReadIndex(ctx, indexes, r.Object)
	if err != nil {
		return nil // a pruned or damaged release must not hold up a fix
	}
	x.Packs = nil
	for _, c := range x.Concepts {
		for i, v := range c.Variants {
			c.Variants[i].Object = release.Object{SHA256: v.SHA256}
		}
	}
	return x
}
