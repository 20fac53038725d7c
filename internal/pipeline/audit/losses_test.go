package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestALossIsWhatSomePlayerCanNoLongerResolve(t *testing.T) {
	const (
		winter  = `window = [{ variable = "season", value = "winter", from = 2020-12-01, until = 2021-03-01, yearly = true }]`
		allYear = `window = [{ variable = "season", value = "winter", from = 2020-12-01, until = 2021-03-01, yearly = true }, { variable = "season", value = "warm", from = 2020-01-01 }]`
		ended   = `window = [{ variable = "season", value = "winter", from = 2020-12-01, until = 2021-03-01 }]`
		two     = `split = [{ variable = "shop", arms = { dear = 1, cheap = 1 } }]`
		three   = `split = [{ variable = "shop", arms = { dear = 1, cheap = 1, free = 1 } }]`
	)
	// open builds the concept "a" from files such as a.de, whose ending is the value of the variable.
	open := func(variable, names, rules string) *inspect.Index {
		files := sample.Files{"satchel.toml": rules}
		if strings.Contains(names, ".") {
			files["satchel.toml"] += "\nasset = [{ files = \"a.{" + variable + "}\" }]"
		}
		for name := range strings.FieldsSeq(names) {
			files[name] = name
		}
		out := t.TempDir()
		built, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out})
		sample.Must(t, err)
		x, err := inspect.Open(t.Context(), destination.NewFolder(out), built.Head.Indexes[0].Object)
		sample.Must(t, err)
		return x
	}
	for _, c := range []struct{ variable, old, oldRules, next, nextRules, loser string }{
		{"platform", "a.linux a.windows", "", "a.windows", "", "platform=linux"},
		{"platform", "a.linux a.windows", "", "a.windows a", "", ""},
		{"platform", "a.linux", "", "a.linux a.windows", "", ""},
		{"platform", "a", "", "a.linux a.windows", "", "platform=darwin"},
		{"language", "a.en a.de", "", "a.de", "", "language=(any without a variant)"},
		{"language", "a.en a.de", "", "a.de", `default-language = "de"`, ""},
		{"language", "a.en a.de", "", "a.en a.de", `default-language = "fr"`, "language=(any without a variant)"},
		{"language", "a.en a.de", "", "a.en", "", ""},
		{"language", "a.de a.fr", "", "a.de", "", "language=fr"},
		{"language", "a.de", "", "a.de-DE", "", ""},
		{"quality", "a.low a.high", "", "a.high", "", ""},
		{"season", "a a.winter", winter, "a.winter", winter, "season=(none)"},
		{"season", "a a.winter", winter, "a", winter, ""},
		{"season", "a", "", "a.winter a.warm", allYear, ""},
		{"season", "a.winter a.warm", allYear, "a.winter a.warm", winter, "season=(none)"},
		{"season", "a.winter", winter, "a.winter", ended, "season=(none)"},
		{"shop", "a", "", "a.dear a.cheap", two, ""},
		{"shop", "a.dear a.cheap", two, "a.dear", two, "shop=cheap"},
		{"shop", "a.dear", two, "a.dear", two, ""},
		{"shop", "a.dear a.cheap", two, "a.dear a.cheap", three, "shop=free"},
		{"shop", "a.dear a.cheap", two, "a.dear a.cheap", "", "shop=(none)"},
		{"mode", "a.easy a.hard", "", "a.easy", "", "mode=hard"},
		{"mode", "a a.hard", "", "a.hard", "", "mode=(none)"},
	} {
		want := "[]"
		if c.loser != "" {
			want = "[a (for " + c.loser + ")]"
		}
		loss := Losses(open(c.variable, c.old, c.oldRules), open(c.variable, c.next, c.nextRules), time.Date(2030, 12, 24, 0, 0, 0, 0, time.UTC))
		if got := fmt.Sprint(loss.Concepts); got != want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
