package build

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestABuildDecodesWhatItsBaseLacks(t *testing.T) {
	const hollowFont = "OTTO and nothing that a font needs"
	source, first := sample.Tree(t, sample.Files{"old.otf": hollowFont}), t.TempDir()
	run := func(o Options, want ...string) *Result {
		t.Helper()
		o.Source = source
		r, err := Run(t.Context(), o)
		sample.Must(t, err)
		if sample.WantError(t, r.Warnings, want...); len(r.Warnings) != len(want) {
			t.Errorf("got %v, want %q", r.Warnings, want)
		}
		return r
	}
	published := run(Options{Out: first}, "old.otf: warning: ebitenasset fails on it")
	run(Options{Out: first}, "old.otf")
	sample.Write(t, source, sample.Files{"new.otf": hollowFont + "."})
	host, _ := serve(t, first, 0)
	run(Options{Out: t.TempDir(), Base: &Base{host, published.Head}}, "new.otf")
	run(Options{Out: t.TempDir(), Base: &Base{host, published.Head}, Rehash: true}, "new.otf", "old.otf")
}
