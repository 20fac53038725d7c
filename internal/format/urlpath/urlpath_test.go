package urlpath

import (
	"net/url"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for typed, want := range map[string]string{
		"a b+c#d.png":                "a%20b%2Bc%23d.png",
		"50%.png":                    "50%25.png",
		"a%20b":                      "a%20b",
		"a:b/c:d":                    "a%3Ab/c:d",
		"/x/{v}/<V>.png?v={v}&s=a+b": "/x/a%2Fb%3F/a%2Fb%3F.png?v=a%2Fb%3F&s=a+b",
		"{1-2}{v>":                   "%7B1-2%7D%7Bv%3E",
		"https://h:8/é":              "https://h:8/%C3%A9",
	} {
		if got, err := Expand(typed, func(string) string { return "a/b?" }); got != want {
			t.Errorf("%s: got %s, %v; want %s", typed, got, err, want)
		}
	}
}

// FuzzExpand checks that a value changes neither the host nor the depth of a path.
func FuzzExpand(f *testing.F) {
	for _, value := range []string{"..", "/evil", "%2e%2e", "@evil", "http://evil", `..\`, "."} {
		f.Add("{v}/a", value)
		f.Add("/.{v}/{v}?{v}", value)
	}
	base, _ := url.Parse("http://host/1/2/3/")
	f.Fuzz(func(t *testing.T, typed, value string) {
		typed, err := Clean(typed)
		if err != nil {
			return
		}
		resolve := func(value string) *url.URL {
			ref, err := Expand(typed, func(string) string { return value })
			if err != nil {
				return nil
			}
			u, _ := base.Parse(ref)
			return u
		}
		got, harmless := resolve(value), resolve("x")
		if got == nil || harmless == nil {
			return
		}
		if got.Scheme != harmless.Scheme || got.Host != harmless.Host || strings.Count(got.EscapedPath(), "/") != strings.Count(harmless.EscapedPath(), "/") {
			t.Errorf("%q with %q is %s", typed, value, got)
		}
	})
}
