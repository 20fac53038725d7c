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
	"time"

	"github.com/satchel/satchel/internal/pipeline/config"
)

const (
	// tempPrefix starts the name of a folder in which a product is being made.
	tempPrefix = ".tmp-product"

	// abandonedAfter is far longer than any generator runs.
	abandonedAfter = 6 * time.Hour
)

func (p *Planner) cacheFolder() string { return filepath.Join(p.options.State, "generated") }

// produce finds a product among the committed or cached files, or else makes it.
func (p *Planner) produce(ctx context.Context, want *product) (content, error) {
	name := filepath.FromSlash(want.name)
	if p.manifest.Generated != "" {
		committed := filepath.Join(p.absolute(p.manifest.Generated), name)
		if c, err := p.measure(committed); err == nil {
			if _, inside := p.relative(resolve(committed)); !inside {
				return content{}, fmt.Errorf("%s is a link out of the source folder: remove it", committed)
			}
			return c, nil
		}
	}
	// A product's name says nothing of its bytes, so a digest beside it shows damage.
	cached := filepath.Join(p.cacheFolder(), name)
	sum := filepath.Join(filepath.Dir(cached), recipeTag(want.name)+".sha256")
	if digest, err := os.ReadFile(sum); err == nil {
		if c, err := p.measure(cached); err == nil && c.digest.String() == string(digest) {
			return c, nil
		}
	}
	err := writeAtomically(cached, func(temp string) error { return p.run(ctx, want.maker, temp) })
	if err != nil {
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
	if err == nil && entry.Note != "" {
		if found, _ := decodeFindings(entry.Note); found.Fault != "" {
			err = errors.New("in its result, " + found.Fault)
		}
	}
	return content{location, entry.Size, entry.Digest}, err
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
		if err := writeAtomically(target, func(temp string) error { return copyFile(temp, made.content.path) }); err != nil {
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
		if e.IsDir() && strings.HasPrefix(e.Name(), tempPrefix) {
			if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.RemoveAll(location) // else the next build tries
			}
			return fs.SkipDir
		} else if e.IsDir() {
			folders = append(folders, location)
		} else if tag := recipeTag(e.Name()); tag != "" && !keep[tag] {
			return os.Remove(location)
		}
		return nil
	})
	for _, location := range slices.Backward(folders) {
		_ = os.Remove(location) // succeeds only if it is empty
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// writeAtomically has write make a file, which appears at target only when it is
// whole and on disk.
func writeAtomically(target string, write func(temp string) error) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(filepath.Dir(target), tempPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	temp := filepath.Join(folder, "output"+filepath.Ext(target))
	if err := write(temp); err != nil {
		return err
	}
	f, err := os.OpenFile(temp, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temp, target)
}

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
