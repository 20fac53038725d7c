package scan

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// checkNames finds concepts and folders that a file system could not tell apart.
// They break checkouts on macOS and Windows, and the loader's fs.FS.
func (a *assembly) checkNames() {
	type owner struct {
		name    string
		concept int
	}
	concepts := a.plan.Index.Concepts
	owners := make(map[string]owner, len(concepts))
	lastFolder := ""
	for i, c := range concepts {
		// claim reports whether the name is new.
		claim := func(name string) bool {
			key := strings.ToLower(name)
			old, taken := owners[key]
			if !taken {
				owners[key] = owner{name, i}
				return true
			}
			here, there := a.variants[i][0].file.name, a.variants[old.concept][0].file.name
			if old.name != name {
				a.problems.Add(here, 0, "%q differs only in case from %q (of %s): rename one", name, old.name, there)
			} else if concepts[old.concept].Name == name {
				a.problems.Add(here, 0, "%q is both a folder of concepts and a concept (of %s): rename one", name, there)
			}
			return false
		}
		claim(c.Name)
		if folder, _ := path.Split(c.Name); folder != lastFolder {
			lastFolder = folder
			for folder != "" && claim(folder[:len(folder)-1]) {
				folder, _ = path.Split(folder[:len(folder)-1])
			}
		}
	}
}

// checkPatterns reports each pattern that matched nothing.
func (a *assembly) checkPatterns() {
	if a.options.Lenient {
		return
	}
	check := func(patterns []*config.Pattern, what string) {
		for _, p := range patterns {
			if !a.used[p] {
				a.problems.Add(config.FileName, p.Line, "%q matches no %s: %s", p, what, a.hint(p.String()))
			}
		}
	}
	// Excluded files are often not in version control either, so CI lacks them. But a pattern
	// that only misses its files by a slip would publish them.
	for _, p := range a.manifest.Exclude {
		switch {
		case a.used[p]:
		case a.correction(p.String()) != "":
			check([]*config.Pattern{p}, "file")
		default:
			a.problems.Warn(config.FileName, p.Line, "%q matches no file: %s", p, a.hint(p.String()))
		}
	}
	check(a.selectors, "concept or file")
	for i, asset := range a.manifest.Assets {
		what := "file"
		if i > 0 {
			what = "file that an earlier [[asset]] has not taken"
		}
		check(asset.Files, what)
	}
	for _, g := range a.manifest.Generators {
		check(g.Files, "file")
		if !a.options.NamesOnly && slices.ContainsFunc(g.Files, func(p *config.Pattern) bool { return a.used[p] }) {
			check(g.Inputs, "file")
		}
	}
}

// hint says what to do about a pattern that matched nothing.
func (a *assembly) hint(pattern string) string {
	if a.matchesAny(pattern, func(f *file) string { return f.name }) {
		return "the files that it matches are excluded or left out"
	}
	if strings.HasPrefix(pattern, "*.") {
		return cmp.Or(a.correction(pattern), inEveryFolder(pattern))
	}
	return cmp.Or(a.correction(pattern), "correct it, or remove it")
}

func inEveryFolder(pattern string) string {
	return fmt.Sprintf("to look in every folder, write %q", "**/"+pattern)
}

// correction describes a small change that makes a pattern match files which are not excluded, or returns "".
func (a *assembly) correction(pattern string) string {
	included := func(f *file) string {
		if f.excluded {
			return ""
		}
		return f.name
	}
	top, rest, _ := strings.Cut(pattern, "/")
	switch {
	case a.matchesAny(pattern+"/**", included):
		return fmt.Sprintf("for what is in these folders, write %q", pattern+"/**")
	case a.matchesAny("**/"+pattern, included):
		return inEveryFolder(pattern)
	case a.matchesAny("**/"+pattern+"/**", included):
		return inEveryFolder(pattern + "/**")
	case top == filepath.Base(a.root) && a.matchesAny(rest, included):
		return fmt.Sprintf("patterns start inside the source folder, so write %q", rest)
	case a.matchesAny(strings.ToLower(pattern), func(f *file) string { return strings.ToLower(included(f)) }):
		return "make its letter case agree with the files'"
	}
	return ""
}

// matchesAny tries a pattern on what name gives for each file, unless that is "".
func (a *assembly) matchesAny(pattern string, name func(*file) string) bool {
	p, err := a.manifest.Compile(pattern)
	return err == nil && slices.ContainsFunc(a.sorted, func(f *file) bool { return name(f) != "" && p.Matches(name(f)) })
}

// detectedPlatforms gives, for names that people use, the one that a client detects.
var detectedPlatforms = map[string]string{
	"mac": "darwin", "macos": "darwin", "osx": "darwin", "win": "windows", "win32": "windows", "win64": "windows",
	"js": "web", "wasm": "web", "html5": "web", "browser": "web",
}

// checkValues reports, once for each, the values that no player has unless the game sets them.
func (a *assembly) checkValues() {
	type condition struct{ variable, value string }
	seen := map[condition]bool{}
	for _, o := range a.chosen {
		for variable, value := range o.when {
			// A language is reached from others, and a tier is checked when it is read.
			if variable == release.Language || variable == release.Quality || seen[condition{variable, value}] {
				continue
			}
			seen[condition{variable, value}] = true
			known := a.manifest.Values(variable)
			if detected := detectedPlatforms[strings.ToLower(value)]; variable == release.Platform && len(known) == 0 && detected != "" {
				a.problems.Add(o.file.name, 0, "clients call the platform %q %s: rename it, or if the game sets that name, list it in platforms", value, detected)
			} else if len(known) > 0 && !slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, value) }) {
				a.problems.Warn(o.file.name, 0, "no player gets this variant, as %s gives %s the values %s, and not %q",
					config.FileName, variable, strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "), value)
			}
		}
	}
}
