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
