// Package device finds the player's language, platform and quality tier.
package device

import (
	"os"
	"runtime"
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

// Language returns the user's language, or "" if there is no telling.
func Language() string {
	if language := languageFromEnvironment(os.Getenv); language != "" {
		return language
	}
	return systemLanguage()
}

// languageFromEnvironment follows gettext: LANGUAGE comes first, unless the locale is C.
func languageFromEnvironment(getenv func(string) string) string {
	name := ""
	for _, variable := range []string{"LC_ALL", "LC_MESSAGES", "LANG"} {
		if name = getenv(variable); name != "" {
			break
		}
	}
	if name != "" && locale.IsNeutral(name) {
		return ""
	}
	if preferred, _, _ := strings.Cut(getenv("LANGUAGE"), ":"); !locale.IsNeutral(preferred) {
		return preferred
	}
	return name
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
