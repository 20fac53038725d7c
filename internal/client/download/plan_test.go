package download

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
)

func describe(p Plan) string {
	var ways []string
	for _, w := range p {
		ways = append(ways, fmt.Sprint([]string{"whole", "pack", "patch", "chunks"}[w.Kind], map[bool]string{true: "?"}[w.unproven], " ", w.Size))
	}
	return strings.Join(ways, ", ")
}

func TestThePlanPutsTheShortestWayFirst(t *testing.T) {
	old, older := cache.Digest{1}, cache.Digest{2}
	plain := Object{Size: 1000, File: File{Size: 1000}}
	packed, patched, chunked := plain, plain, plain
	packed.Pack.URL = "pack"
	patched.Patches = []Patch{{File: File{Size: 300}, From: older}, {File: File{Size: 100}, From: old}}
	chunked.Chunks = &Chunks{Version: retention.Version{TableSize: 5}, Earlier: []retention.Version{{Digest: old}}}
	both, large, compressed := chunked, chunked, chunked
	both.Patches = patched.Patches
	large.Size, large.Patches = release.MaxPatchSize+1, []Patch{patched.Patches[1], {File: File{Size: 200}, From: old, IsDelta: true}}
	compressed.Compressed = true
	allPacked := packed
	allPacked.Patches = []Patch{{File: File{Size: 100}, From: old, Pack: packed.Pack}}
	has := map[cache.Digest]int64{old: 1000}
	type drafts = [3]int64

	for name, c := range map[string]struct {
		o    Object
		l    local
		want string
	}{
		"nothing is local":            {patched, local{}, "whole 1000"},
		"in a pack":                   {packed, local{}, "pack 1000, whole 1000"},
		"a patch in a pack":           {allPacked, local{sources: has}, "pack 100, patch 100, pack 1000, whole 1000"},
		"of unknown size":             {Object{File: File{Size: -1}}, local{}, "whole -1"},
		"an older version":            {patched, local{sources: map[cache.Digest]int64{older: 1}}, "patch 300, whole 1000"},
		"two versions":                {patched, local{sources: map[cache.Digest]int64{older: 1, old: 1}}, "patch 100, whole 1000"},
		"too large for a patch":       {large, local{sources: has}, "patch 205, whole 1005"},
		"large, with its table":       {large, local{hasTable: true}, "whole 1000"},
		"no tables yet":               {both, local{sources: has, someChunks: true, missing: 1000}, "patch 100, chunks? 1000, whole 1000"},
		"few chunks are missing":      {both, local{sources: has, someChunks: true, missing: 50}, "chunks 50, patch 100, whole 1000"},
		"the patch is nearly there":   {both, local{sources: has, someChunks: true, missing: 50, drafts: drafts{retention.Patched: 90}}, "patch 100, chunks 50, whole 1000"},
		"the patch was given up":      {both, local{sources: has, drafts: drafts{retention.Whole: 1}}, "whole 1000"},
		"the whole is nearly there":   {compressed, local{someChunks: true, missing: 500, drafts: drafts{retention.Compressed: 900}}, "chunks? 500, whole 1000"},
		"all the chunks are local":    {chunked, local{someChunks: true}, "chunks 0, whole 1000"},
		"a stream shares only chunks": {compressed, local{streamed: true, missing: 1100}, "chunks 1100, whole 1000"},
	} {
		if got := describe(plan(&c.o, c.l)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEveryPlanEndsInTheWholeFileAndExpectsNoMoreThanThat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := func(name string) int64 { return rapid.Int64Range(0, 20).Draw(t, name) }
		chance := func(name string) bool { return rapid.Bool().Draw(t, name) }
		o := &Object{Size: size("size") << 22, File: File{Size: 1 + size("stored")}, Compressed: chance("compressed")}
		l := local{sources: map[cache.Digest]int64{}}
		for i := range size("patches") % 4 {
			o.Patches = append(o.Patches, Patch{File: File{Size: size("patch")}, From: cache.Digest{byte(i)}, IsDelta: chance("delta")})
			if chance("source") {
				l.sources[cache.Digest{byte(i)}] = size("source") << 22
			}
		}
		if chance("chunks") {
			o.Chunks = &Chunks{Version: retention.Version{TableSize: 1}, Earlier: make([]retention.Version, size("earlier")%2)}
			l.hasTable, l.someChunks, l.missing = chance("table"), chance("some"), size("missing")
			l.drafts[size("form")%3] = size("draft") % o.File.Size
		}
		p := plan(o, l)
		whole := p[len(p)-1]
		if whole.Kind != Whole || p.Expected().Size > whole.Size || len(slices.CompactFunc(slices.Clone(p), func(a, b Way) bool { return a.Kind == b.Kind })) != len(p) {
			t.Fatal(describe(p))
		}
		for _, w := range p {
			if w.Kind == ByPatch {
				if from, found := l.sources[w.patch.From]; !found || !w.patch.IsDelta && max(from, o.Size) > release.MaxPatchSize {
					t.Fatalf("%s, with a patch that cannot be applied", describe(p))
				}
			}
		}
	})
}
