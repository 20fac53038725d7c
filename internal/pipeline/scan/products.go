package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/pipeline/config"
)

func (p *Planner) cacheFolder() string { return filepath.Join(p.options.State, "generated") }

// searchesAtOnce suits a disk and a host alike.
const searchesAtOnce = 16

// produce gives each product its content or its error. It makes only those that it cannot find.
func (p *Planner) produce(ctx context.Context, batches []batch) error {
	err := parallel.Each(ctx, searchesAtOnce, slices.Concat(batches...), func(ctx context.Context, want *product) error {
		want.content, want.err = p.find(ctx, want)
		return nil
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, parallel.Cores(), batches, func(ctx context.Context, b batch) error {
		run := p.runnerFor(ctx, b[0].maker)
		for _, want := range b {
			if errors.Is(want.err, errNotMade) {
				want.content, want.err = p.makeInCache(want, run)
			}
		}
		return ctx.Err()
	})
}

var errNotMade = errors.New("it has not been generated")

// find looks for a product among the committed files, the cached ones and the published ones.
func (p *Planner) find(ctx context.Context, want *product) (content, error) {
	if p.manifest.Generated != "" {
		committed := filepath.Join(p.absolute(p.manifest.Generated), filepath.FromSlash(want.name))
		if c, err := p.measure(committed); err == nil {
			if _, inside := p.relative(resolve(committed)); !inside {
				return content{}, fmt.Errorf("%s is a link out of the source folder: remove it", committed)
			}
			return c, nil
		}
	}
	cached, sum := p.cachePaths(want)
	if digest, err := os.ReadFile(sum); err == nil {
		if c, err := p.measure(cached); err == nil && c.digest.String() == string(digest) {
			return c, nil
		}
	}
	if recipe := p.recipeOf(want.maker); recipe != "" {
		// It gets no digest beside it, since a later build can download it again.
		if download := p.options.Published(recipe); download != nil && download.into(ctx, cached) == nil {
			if c, err := p.measure(cached); err == nil {
				return c, nil
			}
		}
	}
	return content{}, errNotMade
}

func (d Download) into(ctx context.Context, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	f, err := os.Create(target)
	if err != nil {
		return err
	}
	return errors.Join(d(ctx, f), f.Close())
}

// cachePaths returns where the cache has a product, and its digest. A product's name says nothing
// of its bytes, so the digest shows damage, such as a torn write.
func (p *Planner) cachePaths(want *product) (file, sum string) {
	file = filepath.Join(p.cacheFolder(), filepath.FromSlash(want.name))
	return file, filepath.Join(filepath.Dir(file), recipeTag(want.name)+".sha256")
}

// makeInCache runs a generator and moves its result into the cache. The generator writes into a
// folder of its own, under a fixed name: some tools leave other files beside their
// output, or put its name into it.
func (p *Planner) makeInCache(want *product, run runner) (content, error) {
	cached, sum := p.cachePaths(want)
	folder := atomicfile.TempName(cached)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return content{}, err
	}
	defer os.RemoveAll(folder)
	temp := filepath.Join(folder, "output"+filepath.Ext(cached))
	if err := run(want.maker, temp); err != nil {
		return content{}, err
	}
	if err := atomicfile.Retry(func() error { return os.Rename(temp, cached) }); err != nil {
		return content{}, err
	}
	c, err := p.measure(cached)
	if err != nil {
		return content{}, err
	}
	return c, os.WriteFile(sum, []byte(c.digest.String()), 0o666)
}

// measure returns the content of a generated file, unless it is visibly broken.
func (p *Planner) measure(location string) (content, error) {
	entry, err := p.lookUp(location, location)
	found, _ := decodeFindings(entry.Note) // an empty note gives none
	if err == nil && found.Fault != "" {
		err = errors.New("in its result, " + found.Fault)
	}
	return content{location, entry.Size, entry.Digest, found.traits()}, err
}

// WriteGenerated copies the last plan's generated files into the manifest's folder
// for them, and deletes stale ones there. It returns how many that folder holds.
func (p *Planner) WriteGenerated() (int, error) {
	if p.manifest.Generated == "" {
		return 0, fmt.Errorf(`%s names no folder for generated files: add a line such as generated = "generated"`, config.FileName)
	}
	folder := p.absolute(p.manifest.Generated)
	for _, made := range p.made {
		target := filepath.Join(folder, filepath.FromSlash(made.name))
		if made.err != nil || made.content.path == target {
			continue
		}
		if err := copyFile(target, made.content.path); err != nil {
			return 0, err
		}
	}
	return len(p.made), p.sweepGenerated(folder)
}

// sweepGenerated deletes the products in a folder that the last plan did not use, and
// what killed builds left half made.
func (p *Planner) sweepGenerated(folder string) error {
	keep := make(map[string]bool, len(p.made))
	for _, made := range p.made {
		keep[recipeTag(made.name)] = true
	}
	var folders []string
	err := filepath.WalkDir(folder, func(location string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if e.IsDir() && strings.HasPrefix(e.Name(), atomicfile.TempPrefix) {
			return fs.SkipDir
		} else if e.IsDir() {
			folders = append(folders, location)
		} else if tag := recipeTag(e.Name()); tag != "" && !keep[tag] {
			return os.Remove(location)
		}
		return nil
	})
	for _, location := range slices.Backward(folders) {
		atomicfile.RemoveAbandoned(location)
		_ = os.Remove(location) // succeeds only if it is empty
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, in)
		return err
	})
}
