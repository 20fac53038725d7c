package index

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// A Profile describes a player. A loader detects an empty Language, Quality or
// Platform; [Index.For] takes them as the default language, the highest tier, and
// no platform.
type Profile struct {
	// Language is a BCP 47 tag or a POSIX locale, such as "fr-CA" or "pt_BR.UTF-8".
	Language string

	// Quality is a tier, such as "medium".
	Quality string

	// Platform is any name that the content uses, such as "windows" or "web".
	Platform string

	// User is a stable identifier, which decides the arm of each A/B split. Empty
	// gets the first arm.
	User string

	// ClientVersion, such as "1.4.2", picks the index from a head that has several.
	// Empty picks the newest.
	ClientVersion string

	// Variables holds the game's own variables. One that has the name of a date
	// window's or a split's variable overrides that rule.
	Variables map[string]string

	// Time is the instant for which date windows are judged. Zero means now.
	Time time.Time

	// FallbackLanguages are the player's further languages, best first. They are tried
	// after Language and before the default. If they are nil, a loader that detects
	// Language takes them from the system too.
	FallbackLanguages []string

	// DefaultLanguage is the last language to try. Empty means the one that the
	// index names, or else "en".
	DefaultLanguage string

	// Qualities are the tiers, lowest first. Empty means those that the index names,
	// or else low, medium and high.
	Qualities []string
}

// Variable returns the value that the profile itself gives a variable, or "".
// Besides the game's own there are language, quality, platform, user and
// client-version. Letter case in a name does not matter.
func (p Profile) Variable(name string) string {
	name = urlpath.VariableName(name)
	standard := ""
	switch name {
	case release.Language:
		standard = p.Language
	case release.Quality:
		standard = p.Quality
	case release.Platform:
		standard = p.Platform
	case "user":
		standard = p.User
	case "client-version":
		standard = p.ClientVersion
	}
	if standard != "" || release.IsStandard(name) {
		return strings.TrimSpace(standard)
	}
	for key, value := range p.Variables {
		if urlpath.VariableName(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// ruleVariables returns what the index's windows and splits set for a profile.
func (x *Index) ruleVariables(p Profile) map[string]string {
	values := map[string]string{}
	for _, s := range x.t.Rules.Splits {
		values[urlpath.VariableName(s.Variable)] = arm(s, p.User)
	}
	for _, w := range slices.Backward(x.t.Rules.Windows) {
		if w.OpenAt(p.Time) {
			values[urlpath.VariableName(w.Variable)] = w.Value
		}
	}
	return values
}

// arm picks a user's arm of a split. The hash is scaled to the total weight, not
// reduced modulo it, so that moving a boundary moves only the users it passes.
func arm(s release.Split, user string) string {
	var point uint64
	if user != "" {
		point, _ = bits.Mul64(xxhash.Sum64String(s.Variable+"\x00"+s.Salt+"\x00"+user), totalWeight(s))
	}
	for _, a := range s.Arms {
		if user == "" || point < uint64(a.Weight) {
			return a.Value
		}
		point -= uint64(a.Weight)
	}
	return ""
}

func totalWeight(s release.Split) (total uint64) {
	for _, a := range s.Arms {
		total = min(total+uint64(a.Weight), math.MaxInt64)
	}
	return total
}

// Changes returns the instants after t at which a date window opens or closes,
// in order. A resolver is right for any time up to the first of them. Of a window
// that repeats each year, only the next opening and the next closing are listed.
func (x *Index) Changes(t time.Time) []time.Time {
	var changes []time.Time
	for _, w := range x.t.Rules.Windows {
		current := w.At(t)
		opens := current.From
		if !opens.After(t) {
			opens = w.At(current.Until).From
		}
		changes = append(changes, opens, current.Until)
	}
	changes = slices.DeleteFunc(changes, func(edge time.Time) bool { return !edge.After(t) })
	lean.SortFunc(changes, time.Time.Compare)
	return slices.CompactFunc(changes, time.Time.Equal)
}
