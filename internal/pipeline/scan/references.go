package scan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/references"
)

// surveyReferences notes which files are referred to, and which concepts by pixel.
func (a *assembly) surveyReferences() {
	a.referred, a.sheets = map[*file]bool{}, map[string]bool{}
	for _, f := range a.sorted {
		if f.excluded {
			continue
		}
		for _, ref := range f.servedRefs() {
			target := a.fileNamed(ref.target)
			a.referred[target] = true
			if ref.Custom || f.model {
				continue
			}
			for _, o := range f.outputs {
				a.sheets[seenFrom(o.concept, ref.Ref)] = true
				if target == nil && !f.level { // the game finds the image by the sheet's name
					a.sheets[strings.TrimSuffix(o.concept, path.Ext(o.concept))+path.Ext(ref.target)] = true
				}
			}
			for _, concept := range target.concepts() {
				a.sheets[concept] = true
			}
		}
	}
}

// servedRefs returns the references of the version of a file that games get.
func (f *file) servedRefs() []reference {
	if len(f.problems) > 0 && f.oldRefs != nil {
		return f.oldRefs
	}
	return f.refs
}

// concepts returns the concepts of which a file gives variants. The file may be nil.
func (f *file) concepts() (names []string) {
	if f != nil {
		for _, o := range f.outputs {
			names = append(names, o.concept)
		}
	}
	return names
}

// linkReference makes a concept depend on those of a file that it names, and checks that a game
// can follow the reference. A link that would close a cycle is dropped in silence.
func (a *assembly) linkReference(g graph, from int, o *output, ref reference) {
	target := a.fileNamed(ref.target)
	// A property that names another level is no dependency: if it were, loading the
	// first level would load them all.
	nextLevel := ref.Custom && (references.IsLevel(ref.target) || target != nil && target.level)
	found := target != nil
	for _, concept := range append(target.concepts(), ref.target, seenFrom(o.concept, ref.Ref)) {
		to, ok := a.conceptNamed(concept)
		if found = found || ok; ok && !nextLevel {
			g.add(from, to)
		}
	}
	switch {
	case !found && (ref.IfMissing == references.Ignore || ref.Custom && a.isFolder(ref.target)):
	case !found && a.options.Lenient:
		if !nextLevel {
			a.noteAbsent(from, ref.target)
		}
	default:
		fault, certain := a.whyUnopenable(o, ref, target, found)
		if fault == "" || o.matchesAny(a.manifest.OwnDecoder) {
			return
		}
		report := a.problems.Add
		if !certain {
			report = a.problems.Warn
		}
		report(o.file.name, ref.Line, "%s; if the game does not open it by that path, list %q under own-decoder in %s", fault, o.file.name, config.FileName)
	}
}

// whyUnopenable says why a reference would not open through Loader.FS as it is written, or
// returns "". It is not certain that this harms the game if the format is one whose paths
// games often do not follow, and this one leads nowhere in the source folder either.
func (a *assembly) whyUnopenable(o *output, ref reference, target *file, found bool) (fault string, certain bool) {
	opened := seenFrom(o.concept, ref.Ref)
	_, opens := a.conceptNamed(opened)
	if target != nil && !target.excluded {
		opens = target.broken || slices.Contains(target.concepts(), opened) // a broken one has its own problem
	}
	if name := inward(ref.target); !opens && a.excludes(name) {
		// A wildcard was not written with this file in mind, and a map cannot be drawn without its tileset.
		named := slices.ContainsFunc(a.manifest.Exclude, func(p *config.Pattern) bool { return p.Names(name) })
		if named || ref.Custom || ref.IfMissing != references.Fail || o.job != nil {
			return "", false
		}
		return fmt.Sprintf("it refers to %s, which is excluded: narrow the pattern, or list %q itself under exclude", ref.target, name), true
	}
	switch {
	case !found:
		return a.describeMissing(ref)
	case o.job != nil: // the command's result has paths of its own
		return "", false
	case !opens && o.concept != o.file.name && opened != ref.target:
		return fmt.Sprintf("it becomes the concept %s, from which %s leads to %s and not to %s: keep both in their places, or give them the same variables",
			o.concept, ref.Path, opened, ref.target), true
	case !opens:
		return fmt.Sprintf("it refers to %s, which is published as %s: refer to that name, or keep the file under its own",
			ref.target, strings.Join(slices.Compact(target.concepts()), " and ")), true
	case references.IsAbs(ref.Written):
		return fmt.Sprintf("it refers to %s by the absolute path %s: export it with a relative one", ref.target, ref.Written), ref.IfMissing == references.Fail
	case ref.Written != "":
		return fmt.Sprintf("it refers to %s with backslashes: write the path with slashes", ref.Written), true
	case strings.TrimSpace(opened) != opened:
		return fmt.Sprintf("it refers to %q, and a concept's name cannot start or end with a space: rename the file", opened), true
	}
	return "", false
}

var outward = regexp.MustCompile(`^(\.\./|([A-Za-z]:)?/)+`)

// inward returns a path without the start that leads out of the source folder, so
// that a pattern can match it.
func inward(target string) string { return outward.ReplaceAllString(target, "") }

func (a *assembly) describeMissing(ref reference) (fault string, certain bool) {
	target := ref.target
	certain = ref.IfMissing == references.Fail
	if inward(target) != target {
		return fmt.Sprintf("it refers to %s, which is outside the source folder: move the file in, or list %q under exclude", target, inward(target)), certain
	}
	if a.byLowerName == nil {
		a.byLowerName = make(map[string]string, len(a.sorted))
		for _, f := range a.sorted {
			a.byLowerName[strings.ToLower(f.name)] = f.name
		}
	}
	if name, ok := a.byLowerName[strings.ToLower(target)]; ok {
		return fmt.Sprintf("it refers to %s, but the file is %s: make the letter case agree", target, name), true
	}
	if a.leftOut(target) {
		return fmt.Sprintf("it refers to %s, and builds leave out hidden files and backups: rename it", target), certain
	}
	return fmt.Sprintf("it refers to %s, which is not in the source folder: add the file, or list it under exclude", target), certain
}

func (a *assembly) excludes(name string) bool {
	excluded := false
	for _, p := range a.manifest.Exclude {
		if p.Matches(name) {
			a.used[p], excluded = true, true
		}
	}
	return excluded
}
