package view

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
)

func FuzzAPartAddsToAnIndexAndTakesNothing(f *testing.F) {
	withObjects := strings.NewReplacer("OBJECT", `"size":1,"sha256":"`+strings.Repeat("1", 64)+`"`).Replace
	public, err := index.Parse([]byte(withObjects(`{"format":1,"bundles":[{"name":"free"}],"concepts":[
		{"name":"a","bundles":["free"],"needs":["c"],"variants":[{OBJECT}]},{"name":"c","variants":[{OBJECT}]}]}`)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(withObjects(`{"format":1,"bundles":[{"name":"paid"},{"name":"free"}],"links":{"b":["a","z"],"y":["a"]},"sealed":{},"concepts":[
		{"name":"a","variants":[{"when":{"season":"winter"},OBJECT}]},{"name":"b","bundles":["paid","free"],"variants":[{OBJECT}]}]}`), 1)
	f.Add(`[{"concept":"a","concrete-asset":"b"}]`, -1)
	f.Fuzz(func(t *testing.T, text string, place int) {
		p, err := ParsePart(release.Lock{Bundle: "paid", Place: place}, seal.Key{}, cache.Digest{}, []byte(text))
		if err != nil {
			return
		}
		s, err := (&Snapshot{Index: public}).With([]*Part{p}, nil)
		if err != nil {
			t.Fatal(err)
		}
		v := New(s, Setting{Profile: index.Profile{Time: time.Now()}})
		concepts, err := v.Expand(Selection{Bundles: []string{"free", "paid"}})
		var reached []string
		v.Closure(concepts, func(variant index.Variant) { reached = append(reached, variant.Concept()) })
		if err != nil || !slices.Contains(reached, "a") || !slices.Contains(reached, "c") || s.Index.Len() < p.Len() {
			t.Errorf("the bundles reach %q, %v", reached, err)
		}
	})
}
