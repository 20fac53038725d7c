// Package scan is the first stage of a build: it turns a source folder into an
// index of uncompressed objects, and says which file holds each.
//
// A [Planner] may live long. Told which paths changed, it plans again without
// looking at the rest of the tree.
package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// Options configures a [Planner].
type Options struct {
	Source string // the source folder

	// State is a folder for generated files and remembered digests. It is made when
	// it is first needed.
	State string

	// Skip lists output folders, which are left out. One that holds assets is an error.
	Skip []string

	// Lenient is for a partial tree that overlays a published release: a pattern
	// may match nothing, and a dependency may be absent.
	Lenient bool

	// Live is for a caller that serves the last good version of a broken file. What that version
	// refers to stays in the plan as it was.
	Live bool

	// Rehash reads every file, even one that seems unchanged.
	Rehash bool

	// Published, if set, finds the object that an earlier release made by a recipe, or returns
	// nil. The plan's variants then have their recipes, for later builds.
	Published func(recipe string) Download

	// Decode runs the game's decoders on each image, sound and font, once for each content.
	// Without it only their headers are checked.
	Decode bool

	// Released, if set, reports the objects of an earlier release, which Decode takes as checked.
	Released func(release.Digest) bool

	// NamesOnly reads no asset and runs no generator. The plan then has the right
	// concepts and bundles, and no objects.
	NamesOnly bool
}

// A Download writes an object, and fails unless it was the right one.
type Download func(context.Context, io.Writer) error

// A Plan is what a source folder holds at one moment. It shares memory with later
// plans, so callers copy what they change.
type Plan struct {
	// Index has no compression, patches or packs. It is valid even if there are
	// problems, but then lacks what they affect.
	Index *release.Index

	// Sources gives the path on disk of each object. The file may have changed
	// since, so whoever reads it checks the digest.
	Sources map[release.Digest]string

	// Files gives the source file of each variant, by concept. It leaves out a
	// variant that has no condition and whose file has the concept's name.
	Files map[string][]VariantFile

	// Problems holds errors and warnings, sorted.
	Problems problem.List

	// Broken lists the concepts that lack a variant because of a problem, by name.
	Broken []Broken

	// Foreign lists the files that are not in the format that their extension stands for.
	Foreign []string

	// Absent gives, for a lenient plan, each concept's dependencies that are not in
	// the tree, and so not in Index.
	Absent map[string][]string

	// Locked lists, by concept, the variants that locked bundles have selected. Index has them in the open.
	Locked map[string][]LockedVariant

	// Manifest is empty, not nil, if the folder has none.
	Manifest *config.Manifest
}

// A VariantFile is the file of the source folder that a variant is, or is generated from.
type VariantFile struct {
	When map[string]string
	Name string
}

// A LockedVariant is one whose file or concept a locked bundle includes.
type LockedVariant struct {
	Bundle string
	When   map[string]string
}

// A Broken concept is in the index only if it has a sound variant too.
type Broken struct {
	// Concept has the sound variants, and no dependencies.
	release.Concept

	Missing []Missing
}

// A Missing variant is one that a problem kept out of the index.
type Missing struct {
	When map[string]string
	File string // as its problem names it

	// StandIn is the file's path on disk, unless a generator makes another concept
	// of it, and so probably another format.
	StandIn string
}

// A Planner plans one source folder. It is not safe for concurrent use.
type Planner struct {
	options  Options
	root     string          // absolute, with links resolved
	skip     map[string]bool // by path relative to root
	digests  *statcache.Cache
	verdicts *statcache.Cache // of the decoders, by content

	manifest          *config.Manifest
	configured        bool // there is a manifest file
	unparsed          bool // and it is not even TOML
	manifestProblems  problem.List
	selectors         []*config.Pattern // every pattern that picks concepts
	core              map[*config.Pattern]bool
	bundleOf, assetOf map[*config.Pattern]int // by place in the manifest

	selectorSet, excludeSet, assetSet *config.PatternSet

	scanned bool
	files   map[string]*file // by path relative to root, as the disk spells it
	sorted  []*file          // the same files, by name
	links   map[string]bool
	made    map[release.Digest]*product // by recipe
}

// New returns a planner that has not read anything yet.
func New(o Options) (*Planner, error) {
	root := resolve(o.Source)
	if info, err := os.Stat(root); err != nil {
		return nil, fmt.Errorf("open the source folder: %w", err)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: name the folder that holds the assets", o.Source)
	}
	if o.State == "" {
		return nil, errors.New("scan: Options.State is empty")
	}
	o.State = resolve(o.State)
	p := &Planner{options: o, root: root, skip: map[string]bool{config.FileName: true}, digests: new(statcache.Cache), verdicts: new(statcache.Cache)}
	for _, path := range append([]string{o.State}, o.Skip...) {
		if rel, ok := p.relative(resolve(path)); ok {
			if rel == "." {
				return nil, fmt.Errorf("%s is the source folder itself: choose another folder for the output", path)
			}
			if path != o.State && hidesAssets(path) {
				return nil, fmt.Errorf("%s is in the source folder and holds files, which the output would hide: choose an empty folder, or one outside", path)
			}
			p.skip[rel] = true
		}
	}
	if !o.Rehash {
		p.digests, p.verdicts = statcache.Load(p.digestsPath()), statcache.Load(p.verdictsPath())
	}
	return p, nil
}

// Root returns the source folder's absolute path, with links resolved.
func (p *Planner) Root() string { return p.root }

// Scan looks at the whole tree. What is wrong with the tree is in the plan; the
// error is the context's.
func (p *Planner) Scan(ctx context.Context) (*Plan, error) {
	p.readManifest()
	p.files, p.links, p.sorted = map[string]*file{}, map[string]bool{}, nil
	return p.replan(ctx, []string{"."})
}

// Update plans again after files or folders were changed, added or removed. Each
// path is absolute, or relative to the source folder. If one is the manifest, or
// there is no earlier plan, Update is Scan.
func (p *Planner) Update(ctx context.Context, changed ...string) (*Plan, error) {
	paths := slices.Collect(maps.Keys(p.links)) // a link changes with its target
	outputs := map[string]bool{}
	for _, path := range changed {
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.root, path)
		}
		rel, ok := p.relative(path)
		if !ok {
			rel, ok = p.relative(filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)))
		}
		if rel == "." || rel == config.FileName {
			return p.Scan(ctx)
		}
		if ok && !p.leftOut(rel) {
			paths = append(paths, p.outputAround(rel, outputs))
		}
	}
	if !p.scanned {
		return p.Scan(ctx)
	}
	return p.replan(ctx, paths)
}

func (p *Planner) replan(ctx context.Context, paths []string) (*Plan, error) {
	p.scanned = false // a cancelled run leaves files half read
	if p.unparsed {
		return &Plan{Index: &release.Index{Format: release.Format}, Problems: p.manifestProblems, Manifest: p.manifest}, nil
	}
	if err := p.rescan(ctx, paths); err != nil {
		return nil, err
	}
	a := newAssembly(p)
	a.chooseVariants()
	if !p.options.NamesOnly {
		if err := a.generate(ctx); err != nil {
			return nil, err
		}
	}
	p.scanned = true
	plan := a.finish()
	if len(a.trials) > 0 && plan.Problems.Err() == nil { // a build that fails saves no verdict
		if err := a.runTrials(ctx); err != nil {
			return nil, err
		}
		plan.Problems = a.problems.Sorted()
	}
	return plan, nil
}

// Save stores what lets a later planner skip unchanged files, and deletes the
// generated files that the last plan did not use.
func (p *Planner) Save() error {
	return errors.Join(p.digests.Save(p.digestsPath()), p.verdicts.Save(p.verdictsPath()), p.sweepGenerated(p.cacheFolder()))
}

func (p *Planner) digestsPath() string { return filepath.Join(p.options.State, "sources") }

func (p *Planner) readManifest() {
	p.manifest, p.manifestProblems, p.selectors, p.unparsed = new(config.Manifest), nil, nil, false
	defer p.indexPatterns()
	data, err := readAtMost(filepath.Join(p.root, config.FileName), config.MaxSize+1)
	if p.configured = !errors.Is(err, fs.ErrNotExist); !p.configured {
		// Ignoring it could publish in the open what it locks or excludes.
		if _, err := os.Stat(filepath.Join(filepath.Dir(p.root), config.FileName)); err == nil {
			p.manifestProblems.Add(config.FileName, 0, "the manifest is beside the source folder, where it is not read: move it into %s, or put an empty one there", filepath.Base(p.root))
		}
		return
	}
	var m *config.Manifest
	if err != nil {
		p.manifestProblems.Add(config.FileName, 0, "%s", unreadable(err))
	} else {
		m, p.manifestProblems = config.Parse(data)
	}
	if p.unparsed = m == nil; p.unparsed {
		return
	}
	p.manifest, p.selectors = m, slices.Clone(m.Core)
	p.core, p.bundleOf = map[*config.Pattern]bool{}, map[*config.Pattern]int{}
	for _, s := range m.Core {
		p.core[s] = true
	}
	for i, b := range m.Bundles {
		for _, s := range b.Include {
			p.selectors, p.bundleOf[s] = append(p.selectors, s), i
		}
	}
	for _, n := range m.Needs {
		p.selectors = append(append(p.selectors, n.From), n.To...)
	}
}

func (p *Planner) indexPatterns() {
	var assets []*config.Pattern
	p.assetOf = map[*config.Pattern]int{}
	for i, a := range p.manifest.Assets {
		for _, pattern := range a.Files {
			assets, p.assetOf[pattern] = append(assets, pattern), i
		}
	}
	p.selectorSet, p.excludeSet, p.assetSet = config.NewPatternSet(p.selectors), config.NewPatternSet(p.manifest.Exclude), config.NewPatternSet(assets)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// relative returns a path's place in the tree, with slashes, if it has one.
func (p *Planner) relative(path string) (string, bool) {
	rel, err := filepath.Rel(p.root, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

func (p *Planner) absolute(rel string) string {
	return p.root + string(filepath.Separator) + filepath.FromSlash(rel)
}

// resolve returns an absolute path without links, of which the end need not exist.
func resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
