package index

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
)

var defaultQualities = release.DefaultQualities()

// A rank orders variants for one profile. Lower is better. From the most
// significant byte down:
//
//	choice     which of the player's languages it is in; the default is the last
//	variables  how few of the game's and the rules' variables it matches
//	language   its place in the chain of languages
//	platform   whether it names none
//	quality    its place in the order of tiers
//	unset      how many of its variables the profile does not know
//
// So a seasonal variant beats the everyday one, unless that would take a player
// out of their own language.
type rank uint64

const unsuitable rank = math.MaxUint64

// A fallback holds the orders in which a profile tries languages and qualities.
type fallback struct {
	languages   []languageMatch // those of the index that the player reads, best first
	lastChoice  int             // the default language's place among the player's
	qualities   []string        // best first
	languageDir []string        // spellings to put into a path, best first

	languageKeys map[string]string // the locale.Key of each language that the index names
}

// A languageMatch is a language of the index that serves one of the player's.
type languageMatch struct {
	key    string // as locale.Key spells it
	choice int    // 0 for Profile.Language, and then up through the fallback languages to the default
}

func newFallback(p Profile, rules *table.Rules) fallback {
	f := fallback{languageKeys: map[string]string{}}
	for _, when := range rules.Selectors {
		if name, ok := when[release.Language]; ok && f.languageKeys[name] == "" {
			f.languageKeys[name] = locale.Key(name)
		}
	}
	offered := slices.Compact(slices.Sorted(maps.Values(f.languageKeys)))
	last := cmp.Or(p.DefaultLanguage, rules.DefaultLanguage, "en")
	for choice, language := range slices.Concat([]string{p.Language}, p.FallbackLanguages, []string{last}) {
		for _, key := range locale.Match(language, offered) {
			if f.findLanguage(key) < 0 {
				f.languages = append(f.languages, languageMatch{key, choice})
			}
		}
		f.languageDir, f.lastChoice = appendNew(f.languageDir, locale.Chain(language)...), choice
	}
	if len(f.languageDir) == 0 {
		f.languageDir = []string{last}
	}
	tiers := defaultQualities
	if len(p.Qualities) > 0 {
		tiers = p.Qualities
	} else if len(rules.Qualities) > 0 {
		tiers = rules.Qualities
	}
	f.qualities = qualityOrder(p.Variable(release.Quality), tiers)
	return f
}

func (f *fallback) findLanguage(key string) int {
	return slices.IndexFunc(f.languages, func(m languageMatch) bool { return m.key == key })
}

func appendNew(list []string, values ...string) []string {
	for _, v := range values {
		if !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}

func indexFold(list []string, value string) int {
	return slices.IndexFunc(list, func(s string) bool { return strings.EqualFold(s, value) })
}

// qualityOrder steps down from the wanted tier, and then up.
func qualityOrder(wanted string, tiers []string) []string {
	var order []string
	at := indexFold(tiers, wanted)
	if at < 0 {
		at = len(tiers) - 1
		// A detected tier has a default name, whatever the game calls its own.
		if standard := indexFold(defaultQualities, wanted); standard >= 0 {
			at = standard * (len(tiers) - 1) / (len(defaultQualities) - 1)
		} else if wanted != "" {
			order = append(order, wanted)
		}
	}
	for i := at; i >= 0; i-- {
		order = append(order, tiers[i])
	}
	return append(order, tiers[at+1:]...)
}

// rankConditions ranks a variant's conditions. If they are unsuitable it says why.
func (r *Resolver) rankConditions(when map[string]string) (result rank, why string) {
	matched, unset := 0, 0
	for _, name := range slices.Sorted(maps.Keys(when)) {
		switch value := r.Variable(name); {
		case release.IsStandard(name):
		case value == when[name]:
			matched++
		case value == "" && r.x.Kind() == Plain:
			unset++ // the key may be a remark, and not a variable at all
		default:
			return unsuitable, fmt.Sprintf("%s is %s", name, cmp.Or(value, "not set"))
		}
	}
	platform := 1
	if name, ok := when[release.Platform]; ok {
		if wanted := r.Variable(release.Platform); !strings.EqualFold(name, wanted) {
			return unsuitable, "the platform is " + cmp.Or(wanted, "not set")
		}
		platform = 0
	}
	language, choice := len(r.languages), r.lastChoice
	if name, ok := when[release.Language]; ok {
		if language = r.findLanguage(r.languageKeys[name]); language < 0 {
			return unsuitable, "the languages to try are " + strings.Join(r.languageDir, ", ")
		}
		choice = r.languages[language].choice
	} else if matched > 0 {
		choice = 0
	}
	for _, part := range []int{choice, math.MaxUint8 - matched, language, platform, r.qualityRank(when), unset} {
		result = result<<8 | rank(min(max(part, 0), math.MaxUint8))
	}
	return result, ""
}

// qualityRank puts a variant that names no tier right after the wanted one, and a
// tier that the game has not declared last.
func (r *Resolver) qualityRank(when map[string]string) int {
	name, ok := when[release.Quality]
	switch at := indexFold(r.qualities, name); {
	case !ok:
		return 1
	case at == 0 || strings.EqualFold(name, r.Variable(release.Quality)):
		return 0
	case at < 0:
		return len(r.qualities) + 1
	default:
		return at + 1
	}
}
