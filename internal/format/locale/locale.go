// Package locale reads language names as systems and people write them, and
// orders the languages to try for a player.
package locale

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
)

// scripts maps the POSIX modifiers that name a script.
var scripts = map[string]string{"latin": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva"}

// Canonical returns the BCP 47 form of a tag or POSIX locale: "pt_BR.UTF-8" is
// "pt-BR", and "be@tarask" is "be-tarask".
func Canonical(name string) (string, error) {
	tag, err := parse(name)
	if err != nil {
		return "", err
	}
	return tag.String(), nil
}

// Key returns a form in which two spellings of one language are equal. Unlike
// [Canonical] it accepts a game's own names, such as "pirate".
func Key(name string) string {
	if canonical, err := Canonical(name); err == nil {
		name = canonical
	}
	return strings.ToLower(strings.TrimSpace(name))
}

func parse(name string) (language.Tag, error) {
	rest, modifier, _ := strings.Cut(withoutEncoding(name), "@")
	parts := strings.Split(strings.ReplaceAll(rest, "_", "-"), "-")
	modifier = strings.ToLower(modifier)
	if script, ok := scripts[modifier]; ok {
		parts, modifier = slices.Insert(parts, 1, script), ""
	}
	text := strings.Join(parts, "-")
	if modifier != "" {
		// A modifier that is no registered variant, such as "euro", is not about language.
		if tag, err := language.Deprecated.Parse(text + "-" + modifier); err == nil {
			return tag, nil
		}
	}
	tag, err := language.Deprecated.Parse(text)
	if err != nil || tag == language.Und {
		return tag, fmt.Errorf("%q is not a language: want a tag such as en, pt-BR or zh-Hant", name)
	}
	return tag, nil
}

// withoutEncoding turns "be_BY.UTF-8@tarask" into "be_BY@tarask".
func withoutEncoding(name string) string {
	rest, modifier, modified := strings.Cut(strings.TrimSpace(name), "@")
	rest, _, _ = strings.Cut(rest, ".")
	if modified {
		return rest + "@" + modifier
	}
	return rest
}

// IsNeutral reports whether name is a POSIX locale that names no language.
func IsNeutral(name string) bool {
	name = withoutEncoding(name)
	return name == "" || name == "C" || name == "POSIX"
}

// Chain returns the languages that a reader of name understands, best first, in
// canonical form: fr-CA gives fr-CA and fr.
//
// The short chain is for hosts that must be asked about each language in turn.
// The full one adds the unusual ways to name the same things.
func Chain(name string, full bool) []string {
	if IsNeutral(name) {
		return nil
	}
	tag, err := parse(name)
	if err != nil {
		return []string{strings.TrimSpace(name)}
	}
	var chain []string
	add := func(parts ...string) {
		text := strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "-")
		if !slices.Contains(chain, text) {
			chain = append(chain, text)
		}
	}
	base, script, region := subtags(tag)
	add(tag.String())
	if !full {
		// A host may name its folders as POSIX does.
		if typed := withoutEncoding(name); strings.ContainsAny(typed, "_@") {
			add(typed)
			if _, modifier, ok := strings.Cut(typed, "@"); ok && (script != "" || len(tag.Variants()) > 0) {
				add(base + "@" + modifier)
			}
		}
	}
	for _, variant := range tag.Variants() {
		add(base, script, variant.String())
	}
	likely, _ := tag.Script()
	usual, _ := language.Make(base).Script()
	// The script matters for a language written in several: it is how zh-TW finds zh-Hant.
	scripted := full || script != "" || base == "zh" || likely != usual
	if full {
		add(base, likely.String(), region)
	}
	if region != "" {
		if likely == usual || script == "" || full {
			add(base, region)
		}
		if parent := tag.Parent().String(); parent == "es-419" || full && strings.Contains(parent, "-") {
			add(parent)
		}
	}
	if scripted {
		add(base, likely.String())
	}
	if base == "zh" && full {
		add(base, map[string]string{"Hans": "CN", "Hant": "TW"}[likely.String()])
	}
	add(base)
	return chain
}

// subtags returns what the tag states, and empty strings for what it does not.
func subtags(tag language.Tag) (base, script, region string) {
	b, s, r := tag.Raw()
	if s != (language.Script{}) {
		script = s.String()
	}
	if r != (language.Region{}) {
		region = r.String()
	}
	return b.String(), script, region
}
