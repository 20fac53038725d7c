package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const (
	// ContentFolder is where the output holds the release.
	ContentFolder = "content"

	// platform is what the loader detects in a browser.
	platform = "web"

	// copiesAtOnce suits a disk and a host alike.
	copiesAtOnce = 8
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
	body, err := c.Files.Open(ctx, release.File{Path: destination.HeadPath(c.Channel)})
	if err != nil {
		return nil, fmt.Errorf("read the release at %s: %w", c.Files, err)
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, destination.MaxSmallFile))
	if err != nil {
		return nil, err
	}
	head, err := release.DecodeHead(data)
	return &openContent{c, head, data}, err
}

func (c *openContent) indexURL() string {
	return cmp.Or(c.URL, ContentFolder+"/"+destination.HeadPath(c.Channel))
}

// copyTo copies what a browser can ask for, and the head last.
func (c *openContent) copyTo(ctx context.Context, dir string) (count int, size int64, err error) {
	wanted, err := webFiles(ctx, c.Files, c.head)
	if err != nil {
		return 0, 0, err
	}
	folder := destination.NewFolder(dir)
	defer os.RemoveAll(filepath.Join(dir, destination.StateFolder)) // it holds only staged files
	defer folder.Close()
	present, err := destination.Inventory(ctx, folder)
	if err != nil {
		return 0, 0, err
	}
	var missing []release.File
	for _, f := range wanted {
		size += f.Size
		if have, ok := present[f.Path]; !ok || have.Size != f.Size {
			missing = append(missing, f)
		}
		delete(present, f.Path)
	}
	// A game that is running may still be on the release that this one replaces, or on another channel.
	heads, _ := fs.Glob(os.DirFS(dir), destination.HeadPath("*")) // the pattern is valid
	for _, name := range heads {
		data, _ := os.ReadFile(filepath.Join(dir, name)) // what cannot be read serves nobody
		if bytes.Equal(data, c.headFile) {
			clear(present) // nothing is replaced, so the release before stays too
		} else if head, err := release.DecodeHead(data); err == nil {
			files, _ := webFiles(ctx, folder, head)
			maps.DeleteFunc(present, func(path string, _ destination.Entry) bool { return files[path].Path != "" })
		}
	}
	err = parallel.Each(ctx, copiesAtOnce, missing, func(ctx context.Context, f release.File) error {
		return folder.Stage(func(w io.Writer) (string, error) { return f.Path, destination.CopyFile(ctx, w, c.Files, f) })
	})
	if err == nil {
		err = folder.Flush(ctx)
	}
	if err == nil {
		err = file{destination.HeadPath(c.Channel), c.headFile}.writeIn(dir)
	}
	if err != nil {
		return 0, 0, err
	}
	for path := range present {
		err = errors.Join(err, folder.Delete(ctx, path))
	}
	return len(wanted) + 1, size, err
}

// webFiles returns the files that a head names, without those that are only for other
// platforms. The index still lists these, since it is signed.
func webFiles(ctx context.Context, r destination.Reader, head *release.Head) (map[string]release.File, error) {
	ranges := head.Indexes
	if head.Rollout != nil {
		ranges = slices.Concat(ranges, head.Rollout.Indexes)
	}
	files := map[string]release.File{}
	for _, indexObject := range ranges {
		x, err := destination.ReadIndex(ctx, r, indexObject.Object)
		if err != nil {
			return nil, err
		}
		dropOtherPlatforms(x)
		for _, f := range append(x.Files(), indexObject.Files()...) {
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
