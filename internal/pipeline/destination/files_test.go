package destination_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

func randomIndex(dice *rand.Rand) *release.Index {
	object := func() release.Object {
		o := release.Object{SHA256: release.Sum(fmt.Append(nil, dice.IntN(40))), Size: 1}
		if dice.IntN(4) == 0 {
			o.Patches = []release.Patch{{Encoded: release.Encoded{Size: 1, Tag: release.Tag{byte(dice.IntN(3))}}}}
			o.Patches[0].Pack = release.Place{SHA256: release.Digest{byte(dice.IntN(40))}, Size: 1}
		}
		return o
	}
	names := []string{"a", "b", `,{"name":`, `x"}]},{"name":"y`, `\`}
	x := &release.Index{Packs: []release.Pack{{SHA256: object().SHA256}}[:dice.IntN(2)]}
	for _, name := range names[:dice.IntN(4)] {
		x.Bundles = append(x.Bundles, release.Bundle{Name: name})
	}
	for range dice.IntN(8) {
		c := release.Concept{Name: names[dice.IntN(len(names))], Variants: []release.Variant{{Object: object()}}}
		if dice.IntN(3) == 0 {
			c.Variants = append(c.Variants, release.Variant{When: map[string]string{"name": "value"}, Object: object()})
		}
		x.Concepts = append(x.Concepts, c)
	}
	return x
}

func TestTheFilesOfManyReleasesAreThoseOfEachIndexDecodedWhole(t *testing.T) {
	dice, s := rand.New(rand.NewPCG(1, 0)), destination.NewFolder(t.TempDir())
	for range 100 {
		var ranges []release.Range
		want := map[release.File]bool{}
		for range 6 {
			x := randomIndex(dice)
			text, err := x.Encode()
			sample.Must(t, err)
			if dice.IntN(5) == 0 { // as another tool might write it
				var spaced bytes.Buffer
				sample.Must(t, json.Indent(&spaced, text, "", " "))
				text = spaced.Bytes()
			}
			o := release.Object{SHA256: release.Sum(text), Size: int64(len(text))}
			sample.Must(t, s.Put(t.Context(), o.File(), bytes.NewReader(text)))
			ranges = append(ranges, release.Range{Object: o})
			for _, f := range append(x.Files(), o.File()) {
				want[f] = true
			}
		}
		got, err := destination.Files(t.Context(), s, ranges)
		if !slices.Equal(got, slices.SortedFunc(maps.Keys(want), func(a, b release.File) int { return cmp.Compare(a.Path, b.Path) })) {
			t.Fatalf("got %d files, %v; want %d", len(got), err, len(want))
		}
	}
}
