package release

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// CheckVersion reports a client version that cannot be ordered. A version is
// numbers with dots between them, as many as the game likes, with an optional
// "v" before and SemVer's "-prerelease" and "+build" after.
func CheckVersion(version string) error {
	numbers, _ := splitVersion(version)
	for _, n := range numbers {
		if !isNumber(n) {
			return fmt.Errorf("%q is not a version: want numbers and dots, such as 1.4.2", version)
		}
	}
	return nil
}

// CompareVersions orders two versions as SemVer does. Missing numbers count as
// zero, and the empty version is the lowest.
func CompareVersions(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(len(a), len(b))
	}
	aNumbers, aPre := splitVersion(a)
	bNumbers, bPre := splitVersion(b)
	for i := range max(len(aNumbers), len(bNumbers)) {
		if c := compareField(fieldOrZero(aNumbers, i), fieldOrZero(bNumbers, i)); c != 0 {
			return c
		}
	}
	if len(aPre) == 0 || len(bPre) == 0 {
		return cmp.Compare(len(bPre), len(aPre)) // a prerelease comes before its release
	}
	return slices.CompareFunc(aPre, bPre, compareField)
}

func splitVersion(version string) (numbers, prerelease []string) {
	version, _, _ = strings.Cut(strings.TrimSpace(version), "+")
	version, pre, hasPre := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(version, "v"), "V"), "-")
	if hasPre {
		prerelease = strings.Split(pre, ".")
	}
	return strings.Split(version, "."), prerelease
}

func fieldOrZero(fields []string, i int) string {
	if i < len(fields) {
		return fields[i]
	}
	return "0"
}

// compareField orders numbers of any length by value, and before words.
func compareField(a, b string) int {
	switch aNumber, bNumber := isNumber(a), isNumber(b); {
	case aNumber && bNumber:
		a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	case aNumber:
		return -1
	case bNumber:
		return 1
	}
	return cmp.Compare(a, b)
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// ErrOutdated is matched by every error that only a newer game can cure.
var ErrOutdated = errors.New("the game must be updated")

// Outdated returns an error with err's text that also matches [ErrOutdated].
func Outdated(err error) error { return outdated{err} }

type outdated struct{ error }

func (o outdated) Unwrap() []error { return []error{o.error, ErrOutdated} }
