package device

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestTheEnvironmentIsReadAsGettextReadsIt(t *testing.T) {
	for env, want := range map[string]string{
		"":                                 "",
		"LANG=pt_BR.UTF-8":                 "pt_BR.UTF-8",
		"LANG=en_US LC_MESSAGES=de_DE":     "de_DE",
		"LC_ALL=ja_JP LC_MESSAGES=de_DE":   "ja_JP",
		"LC_ALL= LANG=de_DE LANGUAGE=":     "de_DE",
		"LANG=en_US LANGUAGE=:gl::es:C:en": "gl es",
		"LANG=C.UTF-8 LANGUAGE=fr":         "",
		"LC_ALL=C LANG=de_DE":              "",

		"LC_ALL=C HOST_LC_ALL=de_DE.UTF-8 LANG=en_US": "de_DE.UTF-8",
		"LC_ALL=C HOST_LC_ALL=de_DE LANGUAGE=fr:de":   "fr de",
		"LC_ALL=C HOST_LC_ALL= LANG=de_DE":            "de_DE",
		"LC_ALL=C SteamAppId=480 LANG=de_DE":          "de_DE",
		"LC_ALL=C HOST_LC_ALL=C LANG=de_DE":           "",
		"LC_ALL=ja_JP HOST_LC_ALL=de_DE":              "ja_JP",
	} {
		got := languagesFromEnvironment(func(name string) (string, bool) {
			_, rest, found := strings.Cut(" "+env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value, found
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func TestTiers(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		cores  int
		memory uint64
		want   string
	}{{1, 16000 * mib, "low"}, {8, 2000 * mib, "low"}, {4, 16000 * mib, "medium"}, {8, 3800 * mib, "medium"}, {8, 0, "medium"}, {8, 7700 * mib, "high"}} {
		if got := tier(c.cores, c.memory); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// preferences is what Python's plistlib writes for 20 numbers and AppleLanguages.
var preferences, _ = base64.StdEncoding.DecodeString("YnBsaXN0MDDfEBUBAgMEBQYHCAkKCwwNDg8QERITFBUWFxobHB0eHyAhIiMkJSYnKCkqKyxSQUFeQXBwbGVMYW5ndWFnZXNSQkFSQ0FSREFSRUFSRkFSR0FSSEFSSUFSSkFSS0FSTEFSTUFSTkFST0FSUEFSUUFSUkFSU0FSVEEQAKIYGVp6aC1IYW50LVRXUmVuEAEQAhADEAQQBRAGEAcQCBAJEAoQCxAMEA0QDhAPEBAQERASEBMINThHSk1QU1ZZXF9iZWhrbnF0d3p9gIKFkJOVl5mbnZ+ho6Wnqautr7GztbcAAAAAAAABAQAAAAAAAAAtAAAAAAAAAAAAAAAAAAAAuQ==")

func TestAppleLanguage(t *testing.T) {
	if got := appleLanguages(preferences); strings.Join(got, " ") != "zh-Hant-TW en" {
		t.Errorf("got %q", got)
	}
}

func FuzzAppleLanguage(f *testing.F) {
	f.Add(preferences)
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := appleLanguages(data); len(strings.Join(got, "")) > maxLanguages*len(data) {
			t.Errorf("got %q", got)
		}
	})
}
