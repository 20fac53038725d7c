package locale

import (
	"slices"
	"strings"

	"golang.org/x/text/language"
)

// Match returns the offered languages that a reader of name understands, best first.
// They are given and returned as [Key] spells them.
//
// Any region and any code of the same language and script will do, in the order of
// CLDR's matching data. CLDR's substitutes from other languages, such as Norwegian for
// Danish, are left to the player's own list. The bare language comes last even in
// another script, since "zh" may stand for either.
func Match(name string, offered []string) (matches []string) {
	add := func(key string) {
		if slices.Contains(offered, key) && !slices.Contains(matches, key) {
			matches = append(matches, key)
		}
	}
	if IsNeutral(name) || len(offered) == 0 {
		return nil
	}
	add(Key(name))
	want, err := parse(name)
	if err != nil {
		return matches
	}
	var related []language.Tag
	code, tried := usualCode(want), slices.Clone(matches)
	// Of two equal tags the matcher takes the first, so those of the chain go first.
	for _, text := range append(Chain(name), offered...) {
		key := strings.ToLower(text)
		if !slices.Contains(offered, key) || slices.Contains(tried, key) {
			continue
		}
		tried = append(tried, key)
		tag, err := language.Deprecated.Parse(key)
		if err == nil && !isInvented(tag) && usualCode(tag) == code && scriptOf(tag) == scriptOf(want) {
			related = append(related, tag)
		}
	}
	for len(related) > 0 {
		best := 0
		if len(related) > 1 { // a matcher takes tens of microseconds to build
			_, best, _ = language.NewMatcher(related).Match(want)
		}
		add(strings.ToLower(related[best].String()))
		related = slices.Delete(related, best, best+1)
	}
	base, _, _ := subtags(want)
	add(base)
	return matches
}

// isInvented reports whether a tag is one like en-x-pirate or the pseudo-locale en-XA,
// which only a player who asks for it should get.
func isInvented(tag language.Tag) bool {
	_, _, region := tag.Raw()
	return len(tag.Extensions()) > 0 || region.IsPrivateUse()
}

// usualCode returns one code for a language that has several: tl-PH gives "fil", and
// nb gives "no".
func usualCode(tag language.Tag) string {
	tag, _ = language.All.Canonicalize(tag)
	if base, _, _ := subtags(tag); base != "nn" {
		return base
	}
	return "no" // Nynorsk is Norwegian too, but CLDR links only Bokmål to that code
}

// Chain returns the names under which a host may have files for a reader of name, best
// first: de-AT gives de-AT, de and de-DE. Each costs a request, so it holds only the
// likely ones. If name is a POSIX locale, they come in that spelling too.
func Chain(name string) []string {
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
	base, stated, region := subtags(tag)
	script, certainty := tag.Script()
	typed := withoutEncoding(name)
	posix := strings.ContainsAny(typed, "_@")
	// addRegion adds the language of a region, if that is written in the reader's script.
	addRegion := func(region string) {
		if scriptOf(language.Make(base+"-"+region)) == script {
			add(base, region)
			if posix {
				add(base + "_" + region)
			}
		}
	}

	add(tag.String())
	if posix {
		add(typed)
		if _, modifier, ok := strings.Cut(typed, "@"); ok && (stated != "" || len(tag.Variants()) > 0) {
			add(base + "@" + modifier)
		}
	}
	for _, variant := range tag.Variants() {
		add(base, stated, variant.String())
	}
	if region != "" {
		addRegion(region)
	}
	if _, _, parent := subtags(tag.Parent()); parent != "" && parent != world {
		add(tag.Parent().String()) // es-MX gives es-419, and pt-AO gives pt-PT
	}
	if certainty != language.High && certainty != language.No {
		add(base, script.String()) // the language has several scripts: zh-TW gives zh-Hant
	}
	if scriptOf(language.Make(base)) == script {
		add(base)
	}
	if home, known := language.Make(base + "-" + script.String()).Region(); known != language.No {
		addRegion(home.String())
	}
	add(base)
	add(usualCode(tag))
	add((language.Legacy | language.CLDR).Make(usualCode(tag)).String()) // no gives nb
	return chain
}

// world is the region of tags such as en-001, which CLDR has and translators do not use.
const world = "001"

// scriptOf returns the script that a tag states, or else the likely one.
func scriptOf(tag language.Tag) language.Script {
	script, _ := tag.Script()
	return script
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
