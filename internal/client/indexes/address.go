package indexes

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/page"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// An Address is an index's URL, which may hold variables.
type Address struct {
	template string
	relative bool // to the page's folder, so it moves with the game
}

// ParseAddress reads an index's URL. One with no scheme is a local file, or in a
// browser is relative to the page.
func ParseAddress(typed string) (Address, error) {
	typed = strings.TrimSpace(typed)
	if typed == "" {
		return Address{}, nil
	}
	var relative bool
	if !strings.Contains(strings.SplitN(typed, "?", 2)[0], "://") {
		relative = !strings.HasPrefix(typed, "/")
		var err error
		if typed, err = absolute(typed); err != nil {
			return Address{}, err
		}
	}
	template, err := urlpath.Clean(typed)
	if err != nil {
		return Address{}, fmt.Errorf("the index URL: %w", err)
	}
	return Address{template, relative}, nil
}

// IsZero reports whether there is no URL.
func (a Address) IsZero() bool { return a.template == "" }

// A location is an address with its variables filled in.
type location struct {
	url string
	id  string // stands for the URL in the store, however it is signed
}

// Expand returns the URL for a profile.
func (a Address) Expand(p index.Profile) (string, error) {
	all, err := a.locations(p)
	if err != nil {
		return "", err
	}
	return all[0].url, nil
}

// first returns the location for a profile with which the address is known to expand.
func (a Address) first(p index.Profile) location {
	all, _ := a.locations(p)
	return all[0]
}

// locations returns the location for a profile, and then those for the languages that it
// falls back to.
func (a Address) locations(p index.Profile) (all []location, _ error) {
	last := p.DefaultLanguage
	if locale.IsNeutral(last) {
		last = "en"
	}
	var languages []string
	for _, language := range slices.Concat([]string{p.Language}, p.FallbackLanguages, []string{last}) {
		languages = append(languages, locale.Chain(language)...)
	}
	for _, p.Language = range languages {
		expanded, err := urlpath.Expand(a.template, p.Variable)
		if err != nil {
			return nil, fmt.Errorf("the index URL: %w", err)
		}
		stable, _ := urlpath.Expand(unsigned(a.template), p.Variable) // it has the same variables, or fewer
		if at := (location{expanded, fingerprint(stable)}); !slices.Contains(all, at) {
			all = append(all, at)
		}
	}
	return all, nil
}

// owners returns the name of this address's records, and then the names that they may have
// had, the latest first. An address in the game's folder goes by the game's home, and not by that folder.
func (a Address) owners(p page.Page) []string {
	address := unsigned(a.template)
	inside, ok := strings.CutPrefix(address, p.Folder)
	if !ok || !a.relative || p.Home == "" {
		return []string{fingerprint(address)}
	}
	owners := []string{fingerprint(p.Home + " " + inside), fingerprint(address)}
	for _, folder := range slices.Backward(p.EarlierFolders) {
		owners = append(owners, fingerprint(folder+inside))
	}
	return owners
}

// fingerprint is a hash because a URL may hold secrets.
func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

// FileName returns the last segment of a URL's path.
func FileName(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return path.Base(u.Path)
}
