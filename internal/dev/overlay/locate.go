package overlay

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

var variable = regexp.MustCompile(`\{([A-Za-z][\w-]*)\}`)

// A place is where in the published index a source file belongs.
type place struct {
	concept    *release.Concept    // nil for a file that is new
	conditions []map[string]string // of each variant that it replaces or adds
	warning    string
}

func (b *Base) locate(file string) place {
	at, known := b.places[file]
	if !known {
		at = b.search(file)
		b.places[file] = at
	}
	return at
}

func (b *Base) search(file string) place {
	if c := b.byPath[file]; c != nil {
		return b.choose(c, file, nil)
	}
	if c := b.byName[file]; c != nil { // the plain file beside those that a template covers
		return b.choose(c, file, nil)
	}
	var added place
	for _, c := range b.templated {
		when, ok := b.match(c.Template, file)
		if !ok {
			continue
		}
		if slices.ContainsFunc(c.Variants, func(v release.Variant) bool { return satisfies(v.When, when) }) {
			return b.choose(c, file, when)
		}
		if added.concept == nil || len(c.Template) > len(added.concept.Template) {
			added = b.choose(c, file, when)
		}
	}
	return added
}

// choose picks the variants that came from a file whose path gives the conditions when.
func (b *Base) choose(c *release.Concept, file string, when map[string]string) place {
	if ext := path.Ext(c.Name); ext != "" && !strings.EqualFold(ext, path.Ext(file)) && b.byName[file] == nil {
		return place{warning: fmt.Sprintf("a command makes %q of this file, so the published one stays", c.Name)}
	}
	// A manifest can add conditions that no template shows. A template with no variable is
	// the last variant's path; otherwise the path must spell such a value out.
	implies := func(name, value string) bool {
		if c.Template == file {
			return c.Variants[len(c.Variants)-1].When[name] == value
		}
		return !strings.Contains(c.Template, "{"+name+"}") && slices.Contains(words(file), strings.ToLower(value))
	}
	at, most := place{concept: c}, 0
	for _, v := range c.Variants {
		extra, fits := 0, satisfies(v.When, when)
		for name, value := range v.When {
			if when[name] == "" && name != release.Quality {
				extra++
				fits = fits && implies(name, value)
			}
		}
		if fits && extra > most {
			at.conditions, most = nil, extra
		}
		if fits && extra == most {
			at.conditions = append(at.conditions, v.When)
		}
	}
	plain := slices.IndexFunc(at.conditions, func(w map[string]string) bool { return w[release.Quality] == "" })
	switch {
	case plain >= 0:
		at.conditions = at.conditions[plain : plain+1]
	case len(at.conditions) > 1:
		at.warning = "the release has quality tiers of this file, and each now shows it unscaled"
	case len(at.conditions) == 1:
	case len(c.Variants) == 1 && !variable.MatchString(c.Template):
		at.conditions = append(at.conditions, c.Variants[0].When)
	default:
		at.conditions = append(at.conditions, when)
		if when == nil {
			at.warning = fmt.Sprintf("no variant of %q is known to come from this file, so it serves only where none of them suits", c.Name)
		}
	}
	return at
}

func words(file string) []string {
	return strings.FieldsFunc(strings.ToLower(file), func(r rune) bool { return strings.ContainsRune("/._-@ ", r) })
}

// match returns the values that make a template spell a path.
func (b *Base) match(template, file string) (map[string]string, bool) {
	if !strings.HasPrefix(file, template[:strings.IndexByte(template, '{')]) || !strings.HasSuffix(file, template[strings.LastIndexByte(template, '}')+1:]) {
		return nil, false
	}
	// A template is a path, so what would be a wildcard in a pattern is escaped.
	literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(template)
	pattern, err := (&config.Manifest{Qualities: b.index.Qualities}).Compile(literal)
	if err != nil {
		return nil, false
	}
	m, ok := pattern.Match(file)
	return m.When, ok && satisfies(m.When, m.When) // each value must be a valid one
}
