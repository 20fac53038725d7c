package device

import (
	"encoding/base64"
	"testing"
)

func TestTheEnvironmentIsReadAsGettextReadsIt(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		want string
	}{
		{nil, ""},
		{map[string]string{"LANG": "pt_BR.UTF-8"}, "pt_BR.UTF-8"},
		{map[string]string{"LANG": "en_US", "LC_MESSAGES": "de_DE"}, "de_DE"},
		{map[string]string{"LC_ALL": "ja_JP", "LC_MESSAGES": "de_DE"}, "ja_JP"},
		{map[string]string{"LANG": "en_US", "LANGUAGE": "fr:en"}, "fr"},
		{map[string]string{"LANG": "C.UTF-8", "LANGUAGE": "fr"}, ""},
	} {
		if got := languageFromEnvironment(func(name string) string { return c.env[name] }); got != c.want {
			t.Errorf("%v: got %q, want %q", c.env, got, c.want)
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
	if got := appleLanguage(preferences); got != "zh-Hant-TW" {
		t.Errorf("got %q", got)
	}
}

func FuzzAppleLanguage(f *testing.F) {
	f.Add(preferences)
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := appleLanguage(data); len(got) > len(data) {
			t.Errorf("got %q", got)
		}
	})
}
