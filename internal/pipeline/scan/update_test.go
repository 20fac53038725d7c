package scan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestUpdateAndEditsAgreeWithAFreshScan(t *testing.T) {
	testenv.Slow(t)
	manifests := []string{
		"", "not TOML", "core = 'a'\nexclude = 'b/de'",
		"asset = [{ files = '*/{language}/**' }]\ngenerate = [{ files = '**/*.png', scale = { low = 0.5 } }]",
	}
	contents := []string{"", sample.PNG(2, 2), sample.PNG(4, 4), sample.PNG(4, 4) + "end", sample.PrivateKey(), `<map><image source="x.png"/><image source="w.psd"/></map>`, `<map><image source="../x.png"/></map>`}
	dice := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[dice.IntN(len(from))] }
	o := Options{Source: t.TempDir(), State: t.TempDir()}
	planner, got := scan(t, o)
	edited := 0
	for step := range 1500 {
		folder := pick("a", "b", "a/de", "b/de", "a/fr", ".hidden")
		changed := []string{folder + "/" + pick("x.png", "y.png", "m.tmx", "x.png~", "w.psd")}
		switch at := func(name string) string { return filepath.Join(o.Source, name) }; dice.IntN(12) {
		case 0:
			changed = []string{"satchel.toml"}
			sample.Write(t, o.Source, sample.Files{"satchel.toml": pick(manifests...)})
		case 1:
			changed = []string{at(folder)}
			sample.Must(t, os.RemoveAll(at(folder)))
		case 2:
			changed = []string{folder, pick("a", "b", "b/fr")}
			_ = os.Rename(at(changed[0]), at(changed[1])) // a failure is no change
		case 3, 4:
			sample.Must(t, os.RemoveAll(at(changed[0])))
		default:
			sample.Write(t, o.Source, sample.Files{changed[0]: pick(contents...)})
		}
		_, want := scan(t, o)
		if edits, ok := planner.Edits(t.Context(), changed...); ok {
			for _, e := range edits {
				variants := got.Index.Concepts[slices.IndexFunc(got.Index.Concepts, func(c release.Concept) bool { return c.Name == e.Concept })].Variants
				v := &variants[slices.IndexFunc(variants, func(v release.Variant) bool { return maps.Equal(v.When, e.When) && v.SHA256 == e.Old.SHA256 })]
				v.Object, edited = e.New, edited+1
			}
			got.Sources = want.Sources
		} else {
			var err error
			got, err = planner.Update(t.Context(), changed...)
			sample.Must(t, err)
		}
		if !reflect.DeepEqual(got.Index, want.Index) || !reflect.DeepEqual(got.Problems, want.Problems) || !reflect.DeepEqual(got.Sources, want.Sources) {
			t.Fatalf("step %d, after %v:\n got %+v %v\nwant %+v %v", step, changed, got.Index, got.Problems, want.Index, want.Problems)
		}
	}
	if edited < 10 {
		t.Errorf("only %d changes were taken as edits", edited)
	}
}

func TestUpdateLooksOnlyWhereItIsTold(t *testing.T) {
	dir := sample.Tree(t, sample.Files{"a": ""})
	planner, _ := scan(t, Options{Source: dir})
	sample.Write(t, dir, sample.Files{"b": "", "c": ""})
	p, err := planner.Update(t.Context(), "b", "../elsewhere")
	sample.Must(t, err)
	wantConcepts(t, p, "a", "b")
}

func BenchmarkUpdateOneOf10000(b *testing.B) {
	files := sample.Files{"satchel.toml": "core = 'd1/**'\nasset = [{ files = 'd2/{language}/*' }]", "d2/de/a": ""}
	for i := range 10_000 {
		files[fmt.Sprintf("d%d/file%d.bin", i%50, i)] = sample.Noise(i, 100)
	}
	dir := sample.Tree(b, files)
	planner, _ := scan(b, Options{Source: dir})
	for name, path := range map[string]func(int) string{
		"edit": func(int) string { return "d7/file7.bin" },
		"add":  func(i int) string { return fmt.Sprint("d7/new", i) },
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				sample.Write(b, dir, sample.Files{path(i): fmt.Sprint(i)})
				_, err := planner.Update(b.Context(), path(i))
				sample.Must(b, err)
			}
		})
	}
}
