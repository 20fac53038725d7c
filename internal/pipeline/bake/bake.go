// Package bake writes the part of a release that a game embeds in its binary.
package bake

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// Options configures a bake.
type Options struct {
	// Release holds the files of Head, such as destination.NewFolder of a build's output.
	Release destination.Reader

	// Head is the release to bake. Nil means that of the channel "live".
	Head *release.Head

	Out string

	// Profile picks the variants, and by its ClientVersion the index.
	Profile index.Profile

	// Languages, Qualities and Platforms replace the profile's own, unless they are
	// empty. Every combination of them is baked.
	Languages, Qualities, Platforms []string

	// Pin keeps the game on this index for good.
	Pin bool
}

// A Result describes a baked folder.
type Result struct {
	Head     *release.Head
	Concepts int   // the core ones, and what they need
	Bytes    int64 // with the index

	// Warnings name the languages and platforms that may have been mistyped.
	Warnings []string
}

// Run writes a head, its index and the core objects into a folder. It removes the
// objects of an earlier bake, and no other file.
func Run(ctx context.Context, o Options) (*Result, error) {
	var err error
	if o.Head == nil {
		if o.Head, err = destination.ReadHead(ctx, o.Release, destination.DefaultChannel); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(o.Profile.Validate(), checkFolder(o.Out)); err != nil {
		return nil, err
	}
	indexObject, err := o.Head.IndexFor(o.Profile.ClientVersion)
	if err != nil {
		return nil, err
	}
	s, err := inspect.Open(ctx, o.Release, indexObject)
	if err != nil {
		return nil, err
	}
	core := s.Core()
	objects := map[release.Digest]release.Object{indexObject.SHA256: indexObject}
	for _, p := range o.profiles() {
		if err := checkProfile(p, s.Index); err != nil {
			return nil, err
		}
		if err := addReachable(objects, s, p, core); err != nil {
			return nil, err
		}
	}

	result := &Result{Concepts: len(core), Warnings: o.unmatchedValues(core), Head: &release.Head{
		Channel: o.Head.Channel, Sequence: o.Head.Sequence, Published: o.Head.Published, Pinned: o.Pin,
		Indexes: []release.Range{{Object: indexObject}}, Replaces: replacedIndexes(ctx, o.Release, o.Head, s),
	}}
	for _, object := range objects {
		result.Bytes += object.Size
	}
	if err := copyObjects(ctx, o, objects, core); err != nil {
		return nil, err
	}
	head, err := result.Head.Encode(nil)
	if err != nil {
		return nil, err
	}
	if err := writeFile(filepath.Join(o.Out, release.BakedHead), head); err != nil {
		return nil, err
	}
	return result, removeStale(o.Out, objects)
}

// addReachable adds every object that a profile can get for the concepts.
func addReachable(objects map[release.Digest]release.Object, s *inspect.Index, p index.Profile, concepts []*release.Concept) error {
	var unresolved problem.List
	for _, c := range concepts {
		reachable, err := s.Reachable(p, c)
		if err != nil {
			unresolved.Add(c.Name, 0, "%v", err)
		}
		for _, object := range reachable {
			objects[object.SHA256] = object
			if object.HasChunks() { // an update needs the table to reuse the object, long after the host has pruned it
				objects[object.Chunks.SHA256] = object.Chunks.TableObject()
			}
		}
	}
	if err := unresolved.Err(); err != nil {
		return fmt.Errorf("a core concept cannot be baked; check --language, --quality and --platform:\n%w", err)
	}
	return nil
}
