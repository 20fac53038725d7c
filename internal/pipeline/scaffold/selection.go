package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// A selection is the templates that a manifest can have together and still build.
type selection struct {
	manifest *config.Manifest
	files    []string

	patterns, languages []string
	examples            []string                // a file for each pattern
	matches             map[string]config.Match // by file
	refusedAny          bool
}

// newSelection takes each template that it can, in order. Several that differ only in the
// rest of the name become one pattern, if that matches no other file.
func newSelection(m *config.Manifest, files []string, candidates []template) *selection {
	s := &selection{manifest: m, files: files, matches: map[string]config.Match{}}
	groups := map[string][]template{}
	for _, t := range candidates {
		key := cmp.Or(t.wide, t.pattern)
		groups[key] = append(groups[key], t)
	}
	for _, t := range candidates {
		key := cmp.Or(t.wide, t.pattern)
		group := groups[key]
		delete(groups, key)
		if len(group) > 1 && s.take(key, group) {
			continue
		}
		for _, member := range group {
			if !s.take(member.pattern, []template{member}) {
				s.refusedAny = true
			}
		}
	}
	return s
}

// take adds a pattern if it matches a file that no earlier one does, and only files that
// the templates were made from.
func (s *selection) take(pattern string, templates []template) bool {
	compiled, err := s.manifest.Compile(pattern)
	if err != nil {
		return false
	}
	byPattern := map[string]template{}
	for _, t := range templates {
		byPattern[t.pattern] = t
	}
	matches, example := maps.Clone(s.matches), ""
	for _, f := range s.files {
		if _, taken := matches[f]; taken {
			continue
		}
		match, ok := compiled.Match(f)
		if !ok {
			continue
		}
		t, known := templates[0], true
		if len(templates) > 1 {
			t, known = byPattern[match.Template]
		}
		if !known || !t.allows(match) {
			return false
		}
		matches[f], example = match, cmp.Or(example, f)
	}
	if len(matches) == len(s.matches) || clash(s.files, matches) {
		return false
	}
	s.patterns, s.examples, s.matches = append(s.patterns, pattern), append(s.examples, example), matches
	for _, t := range templates {
		s.languages = append(s.languages, t.languages()...)
	}
	return true
}

// allows reports whether a match has only the template's values. In a folder of
// translations, any language will do.
func (t template) allows(match config.Match) bool {
	for variable, value := range match.When {
		anyLanguage := variable == release.Language && localeFolder.MatchString(t.pattern) && isLanguage(value)
		if !anyLanguage && !slices.Contains(t.words, value) {
			return false
		}
	}
	return true
}

// clash reports whether the matches would break a build: by making two files one variant,
// or by giving a concept the name of a folder, or of another concept in other letter case.
func clash(files []string, matches map[string]config.Match) bool {
	variants, concepts := map[string]bool{}, map[string]string{}
	for _, match := range matches {
		concept := match.Name("")
		key := strings.ToLower(concept)
		when := maps.Clone(match.When)
		for variable, value := range when {
			when[variable], _ = config.SameValue(variable, value) // allows has checked it
		}
		variant := key + fmt.Sprint(when) // maps print in order
		if variants[variant] || cmp.Or(concepts[key], concept) != concept {
			return true
		}
		variants[variant], concepts[key] = true, concept
	}
	for _, name := range files {
		if match, ok := matches[name]; ok {
			name = match.Name("")
		}
		if cmp.Or(concepts[strings.ToLower(name)], name) != name {
			return true
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if concepts[strings.ToLower(dir)] != "" {
				return true
			}
		}
	}
	return false
}
