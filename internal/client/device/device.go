// Package device finds the player's language, platform and quality tier.
package device

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/locale"
)

// Platform returns GOOS, or "web" in a browser.
func Platform() string {
	if runtime.GOOS == "js" {
		return "web"
	}
	return runtime.GOOS
}

// Languages returns the user's languages, best first, or none if the system does not say.
func Languages() []string {
	if languages := languagesFromEnvironment(os.LookupEnv); len(languages) > 0 {
		return languages
	}
	return systemLanguages()
}

// languagesFromEnvironment follows gettext. The locale is the first of LC_ALL, LC_MESSAGES
// and LANG that is not empty. Unless that is C, the list in LANGUAGE replaces it.
func languagesFromEnvironment(lookup func(string) (string, bool)) []string {
	get := func(name string) string {
		value, _ := lookup(name)
		return value
	}
	// Steam starts games with LC_ALL=C, and moves the player's value to HOST_LC_ALL.
	all := get("LC_ALL")
	host, moved := lookup("HOST_LC_ALL")
	if locale.IsNeutral(all) && (moved || get("SteamAppId") != "") {
		all = host
	}
	name := cmp.Or(all, get("LC_MESSAGES"), get("LANG"))
	if name != "" && locale.IsNeutral(name) {
		return nil
	}
	languages := strings.FieldsFunc(cmp.Or(strings.Trim(get("LANGUAGE"), ":"), name), func(r rune) bool { return r == ':' })
	if end := slices.IndexFunc(languages, locale.IsNeutral); end >= 0 {
		return languages[:end] // C stands for the untranslated text, so the search ends there
	}
	return languages
}

// Quality returns low, medium or high for this device.
func Quality() string { return tier(hardware()) }

// tier rates a device. A system reports less memory than is fitted, so the bounds
// lie below 4 and 8 GiB. Zero bytes means that the amount is unknown.
func tier(cores int, memory uint64) string {
	const gib = 1 << 30
	switch {
	case cores < 2 || memory != 0 && memory < 3*gib:
		return "low"
	case cores < 6 || memory < 7*gib:
		return "medium"
	}
	return "high"
}
