package bake

import (
	"context"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

const (
	// maxReplaced bounds how many earlier releases a baked head lists.
	maxReplaced = 500

	// maxCompared bounds how many of them are opened, to see whether one has the baked content.
	maxCompared = 25
)

// replacedIndexes returns the indexes of the releases that came before the baked content. It returns
// nil if the history cannot be read, as on a host.
//
// Content that is built a second time, from an old checkout say, does not replace what came in between.
func replacedIndexes(ctx context.Context, from destination.Reader, head *release.Head, baked *inspect.Index) []release.Tag {
	writable, ok := from.(destination.ReadWriter)
	if !ok {
		return nil
	}
	history, err := destination.History(ctx, writable, &destination.Channel{Name: head.Channel, Head: head})
	if err != nil {
		return nil
	}
	history = slices.DeleteFunc(history, func(r destination.Record) bool { return r.Head.Sequence >= head.Sequence })
	replaced := []release.Tag{}
	for i, record := range history[:min(len(history), maxReplaced)] { // the newest first
		for _, r := range record.Head.AllRanges() {
			replaced = append(replaced, release.TagOf(r.SHA256))
		}
		newest := record.Head.Indexes[len(record.Head.Indexes)-1].Object
		if newest.SHA256 == baked.Object.SHA256 || i < maxCompared && hasSameContent(ctx, from, newest, baked) {
			replaced = replaced[:0]
		}
	}
	return slices.Compact(replaced)
}

// hasSameContent reports whether an index gives the same objects, however they are packed and patched.
func hasSameContent(ctx context.Context, from destination.Reader, o release.Object, baked *inspect.Index) bool {
	data, err := destination.ReadObject(ctx, from, o)
	if err != nil {
		return false // it has been pruned
	}
	other, err := release.DecodeIndex(data)
	sameLock := func(a, b release.Lock) bool { return a.Content == b.Content && a.Key == b.Key }
	return err == nil && slices.EqualFunc(other.Locks, baked.Locks, sameLock) && slices.EqualFunc(other.Concepts, baked.Concepts, func(a, b release.Concept) bool {
		return a.Name == b.Name && slices.EqualFunc(a.Variants, b.Variants, func(a, b release.Variant) bool { return a.SHA256 == b.SHA256 })
	})
}
