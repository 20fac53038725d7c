package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const (
	// ContentFolder is where the output holds the release.
	ContentFolder = "content"

	// platform is what the loader detects in a browser.
	platform = "web"
)

// openContent is content whose head has been read.
type openContent struct {
	Content
	head     *release.Head
	headFile []byte // as it was signed
}

func open(ctx context.Context, c Content) (*openContent, error) {
	c.Profile.Platform = platform
	if err := c.Profile.Validate(); err != nil {
		return nil, err
	}
	data, err := readSmall(ctx, c.Files, destination.HeadPath(c.Channel))
	if err != nil {
		return nil, fmt.Errorf("read the release at %s: %w", c.Files, err)
	}
	head, err := release.DecodeHead(data)
	return &openContent{c, head, data}, err
}

func (c *openContent) indexURL() string {
	return cmp.Or(c.URL, ContentFolder+"/"+destination.HeadPath(c.Channel))
}

// webFiles returns the files of some indexes, without those that are only for other
// platforms. An index still lists these, since it is signed.
func webFiles(ctx context.Context, r destination.Reader, ranges []release.Range) (map[string]release.File, error) {
	files := map[string]release.File{}
	for _, indexObject := range ranges {
		x, err := destination.ReadIndex(ctx, r, indexObject.Object)
		if err != nil {
			return nil, err
		}
		locked, err := destination.LockedFiles(ctx, r, x)
		if err != nil {
			return nil, err
		}
		dropOtherPlatforms(x)
		for _, f := range slices.Concat(x.Files(), indexObject.Files(), locked) {
			files[f.Path] = f
		}
	}
	return files, nil
}

func dropOtherPlatforms(x *release.Index) {
	places, needed := x.Places(), map[string]bool{}
	for i, c := range x.Concepts {
		x.Concepts[i].Variants = slices.DeleteFunc(c.Variants, func(v release.Variant) bool {
			return !strings.EqualFold(cmp.Or(v.When[release.Platform], platform), platform)
		})
		for _, v := range x.Concepts[i].Variants {
			needed[places[v.File()].Pack().Path] = true
		}
	}
	x.Packs = slices.DeleteFunc(x.Packs, func(p release.Pack) bool { return !needed[p.File().Path] })
}
