package scan

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/pipeline/config"
)

func (p *Planner) cacheFolder() string { return filepath.Join(p.options.State, "generated") }

// produce finds a product among the committed or cached files, or else makes it.
func (p *Planner) produce(want *product, run runner) (content, error) {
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
	if err := runInto(cached, want.maker, run); err != nil {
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

// runInto runs a generator and moves its result to target. The generator writes into a
// folder of its own, under a fixed name: some tools leave other files beside their
// output, or put its name into it.
func runInto(target string, o *output, run runner) error {
	folder := atomicfile.TempName(target)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	temp := filepath.Join(folder, "output"+filepath.Ext(target))
	if err := run(o, temp); err != nil {
		return err
	}
	return atomicfile.Replace(temp, target)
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
