package web

import (
	"context"
	"errors"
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
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// DefaultKeep is how many releases of a channel a site keeps, unless told otherwise.
const DefaultKeep = 10

// copiesAtOnce suits a disk and a host alike.
const copiesAtOnce = 8

// A contentPlan says which releases a site's content is to hold.
type contentPlan struct {
	dir      string
	content  *openContent
	earlier  destination.Reader // has the files of the other releases
	heads    map[string]file    // by channel
	served   []*release.Head    // before this build
	current  []pastRelease
	replaced []pastRelease
}

// planContent finds the releases in the output and in the site that it replaces.
func planContent(ctx context.Context, dir string, c *openContent, past *past) (*contentPlan, error) {
	folder := destination.NewFolder(dir)
	p := &contentPlan{dir: dir, content: c, earlier: destination.Either(folder, past.content), heads: map[string]file{}}
	p.add(c.Channel, c.headFile)
	channels := append(slices.Clone(past.Channels), c.Channel)
	names, _ := fs.Glob(os.DirFS(dir), destination.HeadPath("*")) // the pattern is valid
	for _, name := range names {
		channels = append(channels, strings.TrimSuffix(name, destination.HeadPath("")))
	}
	slices.Sort(channels)
	for _, channel := range slices.Compact(channels) {
		for _, site := range []destination.Reader{folder, past.content} {
			data, err := readSmall(ctx, site, destination.HeadPath(channel))
			if err != nil && !destination.IsLost(err) {
				return nil, err
			}
			if head := p.add(channel, data); head != nil {
				p.served = append(p.served, head)
			}
		}
	}
	p.replaced = append(p.replaced, past.Replaced...)
	return p, nil
}

// add takes the first head of a channel for its current one. It returns the head, or nil.
func (p *contentPlan) add(channel string, headFile []byte) *release.Head {
	head, err := release.DecodeHead(headFile)
	if err != nil {
		return nil // it serves nobody
	}
	if _, has := p.heads[channel]; has {
		p.replaced = append(p.replaced, pastRelease{channel, head.AllRanges()})
		return head
	}
	p.heads[channel] = file{destination.HeadPath(channel), headFile}
	p.current = append(p.current, pastRelease{channel, head.AllRanges()})
	return head
}

// checkLocks refuses content that defeats a lock of the site.
func (p *contentPlan) checkLocks(ctx context.Context) error {
	breaches, _, err := inspect.Breaches(ctx, destination.Either(p.content.Files, p.earlier), p.content.head, p.served, nil)
	var problems problem.List
	for _, b := range breaches {
		problems.Add("", 0, "%s\n  %s. If this is meant, add --allow-loss.", b.What, b.Advice)
	}
	return errors.Join(err, problems.Err())
}

// bakedIn returns those of the releases' indexes that a program holds.
func (p *contentPlan) bakedIn(wasm []byte) (indexes []release.Digest) {
	baked := bakedObjects(wasm)
	for _, r := range slices.Concat(p.current, p.replaced) {
		for _, x := range r.Ranges {
			if baked[x.SHA256] && !slices.Contains(indexes, x.SHA256) {
				indexes = append(indexes, x.SHA256)
			}
		}
	}
	return indexes
}

// retain drops the releases for which no game will ask. A running game may be on one of the last
// few of its channel, and a new player starts on the one that is baked into the program.
func (p *contentPlan) retain(keep int, programs []pastProgram) {
	kept, count := slices.Clone(p.current), map[string]int{}
	for _, r := range p.replaced {
		if slices.ContainsFunc(kept, func(k pastRelease) bool { return k.Channel == r.Channel && destination.SameContent(k.Ranges, r.Ranges) }) {
			continue
		}
		count[r.Channel]++
		isBaked := slices.ContainsFunc(r.Ranges, func(x release.Range) bool {
			return slices.ContainsFunc(programs, func(p pastProgram) bool { return slices.Contains(p.Baked, x.SHA256) })
		})
		if count[r.Channel] < keep || isBaked {
			kept = append(kept, r)
		}
	}
	p.replaced = kept[len(p.current):]
}

// copy copies what a browser can ask for, then the heads, and deletes the rest. It returns how
// many files are there only for replaced releases.
func (p *contentPlan) copy(ctx context.Context) (forReplaced int, _ error) {
	own, err := webFiles(ctx, p.content.Files, p.current[0].Ranges)
	if err != nil {
		return 0, err
	}
	wanted := maps.Clone(own)
	for i, r := range slices.Concat(p.current, p.replaced)[1:] {
		files, err := webFiles(ctx, p.earlier, r.Ranges)
		if err != nil && !destination.IsLost(err) {
			return 0, err
		}
		before := len(wanted)
		if maps.Copy(wanted, files); i+1 >= len(p.current) {
			forReplaced += len(wanted) - before
		}
	}
	folder := destination.NewFolder(p.dir)
	defer os.RemoveAll(filepath.Join(p.dir, destination.StateFolder)) // it holds only staged files
	defer folder.Close()
	unwanted, err := destination.Inventory(ctx, folder)
	if err != nil {
		return 0, err
	}
	var missing []release.File
	for _, f := range wanted {
		if have, ok := unwanted[f.Path]; !ok || have.Size != f.Size {
			missing = append(missing, f)
		}
		delete(unwanted, f.Path)
	}
	err = parallel.Each(ctx, copiesAtOnce, missing, func(ctx context.Context, f release.File) error {
		_, isOwn := own[f.Path]
		source := p.content.Files
		if !isOwn {
			source = destination.Either(source, p.earlier)
		}
		err := folder.Stage(func(w io.Writer) (string, error) { return f.Path, destination.CopyFile(ctx, w, source, f) })
		if !isOwn && destination.IsLost(err) {
			return nil // players cannot get it today either
		}
		return err
	})
	if err == nil {
		err = folder.Flush(ctx)
	}
	if err == nil {
		err = writeAll(p.dir, slices.Collect(maps.Values(p.heads)))
	}
	if err != nil {
		return 0, err
	}
	for path := range unwanted {
		err = errors.Join(err, folder.Delete(ctx, path))
	}
	return forReplaced, err
}
