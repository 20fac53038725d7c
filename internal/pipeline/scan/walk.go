package scan

import (
	"context"
	"errors"
	"image"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// A file is one entry of the tree, and all that follows from it alone.
type file struct {
	rel  string // relative to the root, as the disk spells it
	name string // rel in NFC

	excluded bool
	matched  []*config.Pattern // the patterns over files that it satisfies
	outputs  []*output
	workFile bool // it is layered art that the manifest does not name

	read     bool
	content  content
	refs     []reference
	oldRefs  []reference // of its last good version, in a live plan
	level    bool        // it is a map
	model    bool        // it does not address its images by pixel
	foreign  bool        // it is not in the format that its name says
	input    bool        // a generator has read it, besides its own source
	broken   bool
	problems problem.List
}

// A content is an object, and a file that holds it.
type content struct {
	path   string
	size   int64
	digest release.Digest
	traits
}

// traits are what a plan takes from a content, besides the object.
type traits struct {
	undecodable string      // why ebitenasset would refuse it, if it would
	secret      string      // the kind of secret in it, if there is one
	pixels      image.Point // if it is an image
}

func (f *file) fail(line int, format string, args ...any) {
	f.broken = true
	f.problems.Add(f.name, line, format, args...)
}

// rescan replaces what is known of some paths and of everything under them.
func (p *Planner) rescan(ctx context.Context, paths []string) error {
	found := map[string]*file{}
	changed := map[string]bool{}
	for _, rel := range paths {
		changed[rel] = true
	}
	for rel := range p.links {
		if under(rel, changed) {
			delete(p.links, rel)
		}
	}
	for rel := range changed {
		if rel == "." {
			p.walk(rel, nil, found)
		} else if info, err := os.Lstat(p.absolute(rel)); err == nil {
			if !under(path.Dir(rel), changed) { // else that walk decides, as it knows of links
				p.visit(rel, info.Mode().Type(), nil, found)
			}
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			reject(found, rel, unreadable(err))
		}
	}
	p.sorted = slices.DeleteFunc(p.sorted, func(f *file) bool {
		gone := under(f.rel, changed) && found[f.rel] == nil
		if gone {
			delete(p.files, f.rel)
		}
		return gone
	})
	// In the order of a map, reading a large tree would keep missing the system's caches.
	fresh := slices.SortedFunc(maps.Values(found), byName)
	var added []*file
	for i, f := range fresh {
		if old := p.files[f.rel]; old != nil {
			if p.options.Live {
				f.oldRefs = old.servedRefs()
			}
			*old, fresh[i] = *f, old // keeps its place in sorted
		} else {
			p.files[f.rel], added = f, append(added, f)
		}
	}
	p.sorted = merged(p.sorted, added)
	return parallel.Each(ctx, parallel.Cores(), fresh, func(_ context.Context, f *file) error {
		p.classify(f)
		if !f.excluded && !f.workFile { // a work file is large, and seldom wanted
			p.read(f)
		}
		return nil
	})
}

func byName(a, b *file) int {
	if c := strings.Compare(a.name, b.name); c != 0 {
		return c
	}
	return strings.Compare(a.rel, b.rel)
}

// merged joins two sorted lists.
func merged(sorted, added []*file) []*file {
	all := make([]*file, 0, len(sorted)+len(added))
	for _, f := range added {
		i, _ := slices.BinarySearchFunc(sorted, f, byName)
		all, sorted = append(append(all, sorted[:i]...), f), sorted[i:]
	}
	return append(all, sorted...)
}

// under reports whether a path, or a folder above it, is in the set.
func under(rel string, set map[string]bool) bool {
	for !set[rel] {
		i := strings.LastIndexByte(rel, '/')
		if i < 0 {
			return set["."]
		}
		rel = rel[:i]
	}
	return true
}

func reject(found map[string]*file, rel, why string) {
	f := &file{rel: rel, name: norm.NFC.String(rel)}
	f.fail(0, "%s", why)
	found[rel] = f
}

// walk visits a folder's entries. via lists the linked folders that led to it.
func (p *Planner) walk(dir string, via []string, found map[string]*file) {
	folder, err := os.Open(p.absolute(dir))
	var entries []fs.DirEntry
	if err == nil {
		entries, err = folder.ReadDir(-1)
		_ = folder.Close()
	}
	if err != nil {
		reject(found, dir, unreadable(err))
	}
	prefix := dir + "/"
	if dir == "." {
		prefix = ""
	} else if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(outputMarks, e.Name()) }) && IsOutput(p.absolute(dir)) {
		return // what an earlier build or bake wrote
	}
	for _, e := range entries {
		if rel := prefix + e.Name(); !p.skips(rel, e.Name()) {
			p.visit(rel, e.Type(), via, found)
		}
	}
}

func (p *Planner) visit(rel string, kind fs.FileMode, via []string, found map[string]*file) {
	switch {
	case kind.IsRegular():
		found[rel] = &file{rel: rel, name: norm.NFC.String(rel)}
	case kind.IsDir():
		p.walk(rel, via, found)
	case kind&(fs.ModeSymlink|fs.ModeIrregular) != 0: // a Windows junction is irregular
		p.follow(rel, via, found)
	default:
		reject(found, rel, "this is a pipe, a socket or a device, not a file: remove it, or exclude it")
	}
}

// follow treats a link as its target, if that is in the tree.
func (p *Planner) follow(rel string, via []string, found map[string]*file) {
	p.links[rel] = true
	target, err := filepath.EvalSymlinks(p.absolute(rel))
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(target)
	}
	if err != nil {
		reject(found, rel, "the link leads nowhere: fix it, or exclude it")
		return
	}
	switch place, inside := p.relative(target); {
	case !inside:
		reject(found, rel, "the link leads out of the source folder, to "+target+": copy that in, or exclude the link")
	case p.leftOut(place):
		reject(found, rel, "the link leads to "+place+", which builds leave out: copy that in, or exclude the link")
	case info.Mode()&fs.ModeIrregular != 0:
		reject(found, rel, "the link cannot be followed: copy its target in, or exclude it")
	case info.IsDir() && (slices.Contains(via, place) || under(rel, map[string]bool{place: true})):
		reject(found, rel, "the link leads to a folder that holds it: remove it, or exclude it")
	default:
		p.visit(rel, info.Mode().Type(), append(slices.Clip(via), place), found)
	}
}

// unreadable describes an error without the path, which the problem already has.
func unreadable(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return "cannot be read: " + err.Error()
}
