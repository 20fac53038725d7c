package view_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

func newView(t *testing.T, indexURL, text string) *view.View {
	t.Helper()
	x, err := index.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return view.New(&view.Snapshot{Index: x, Base: view.BaseOf(indexURL)}, view.Setting{Profile: index.Profile{Language: "en", Time: time.Unix(1, 0)}})
}

const indexURL = "http://127.0.0.1/game/index.json"

func TestPathsResolveAgainstTheIndexsFolderWithoutItsSecrets(t *testing.T) {
	base := view.BaseOf("http://user:secret@127.0.0.1/game/v1/index.json?signature=secret")
	for ref, want := range map[string]string{
		"a/b.png": "/game/v1/a/b.png", "./a": "/game/v1/a", "a/../../b": "/game/b", "/a": "/a", "a?v=2": "/game/v1/a?v=2",
	} {
		if got := base.Resolve(ref); got != "http://127.0.0.1"+want {
			t.Errorf("%s resolves to %s", ref, got)
		}
	}
}

func TestAnObjectIsKnownByItsDigestOrElseByItsURL(t *testing.T) {
	digest := sha256.Sum256([]byte("a"))
	text := fmt.Sprintf(`[{"concept": "hashed", "concrete-asset": "a", "sha256": "%x"},
		{"concept": "hashless", "concrete-asset": "b"}, {"concept": "local", "concrete-asset": "file:///game/c"}]`, digest)
	id := func(indexURL, concept string) retention.ID {
		v := newView(t, indexURL, text)
		variant, err := v.Resolver.Resolve(concept)
		if err != nil {
			t.Fatal(err)
		}
		return v.ID(variant)
	}
	if id(indexURL, "hashed") != retention.ByDigest(digest) || id(indexURL, "hashless") != retention.ByURL("http://127.0.0.1/game/b") {
		t.Error("an identity is wrong")
	}
	if id(indexURL, "local") == id("file:///game/index.json", "local") {
		t.Error("a remote index can name the cached copy of a local file")
	}
}

func TestNamedFillsAPathWithEachSetOfValues(t *testing.T) {
	v := newView(t, indexURL, `[{"concept": "a", "concrete-asset": "{language}/{skin}"}]`)
	seen := map[retention.ID]bool{}
	for n := range v.Named(v.Index.Concepts(""), []map[string]string{{"language": "de", "skin": "red"}, {"language": "ja", "skin": "blue"}}) {
		seen[n.ID] = true
	}
	for path, want := range map[string]bool{"de/red": true, "ja/blue": true, "de/blue": false} {
		if seen[retention.ByURL(v.Base.Resolve(path))] != want {
			t.Errorf("%s visited: %v", path, !want)
		}
	}
}

func TestAConceptWithNoVariantIsAnErrorOnlyWhenItIsNamed(t *testing.T) {
	v := newView(t, indexURL, `[{"concept": "a", "concrete-asset": "a", "bundle": "level"},
		{"concept": "voice", "concrete-asset": [{"lang": "ja", "asset": "ja"}], "bundle": "level"}]`)
	concepts, err := v.Expand(view.Selection{Bundles: []string{"level"}})
	var served []string
	v.Closure(append(concepts, "a"), func(variant index.Variant) { served = append(served, variant.Concept()) })
	if err != nil || !slices.Equal(served, []string{"a"}) {
		t.Errorf("the bundle gives %q, %v", served, err)
	}
	named := view.Selection{Concepts: []string{"voice", "typo", "a"}}
	concepts, err = v.Expand(named)
	if !errors.Is(err, index.ErrNoVariant) || !errors.Is(err, fs.ErrNotExist) || !slices.Equal(concepts, []string{"a"}) {
		t.Errorf("the names give %q, %v", concepts, err)
	}
	if known := v.Known(named); !v.Lacks(named) || v.Lacks(known) || !slices.Equal(known.Concepts, []string{"voice", "a"}) {
		t.Errorf("the known names are %q", known.Concepts)
	}
}

func TestSelectionsAddAndSubtractByName(t *testing.T) {
	ab, bc := view.Selection{Bundles: []string{"a", "b"}}, view.Selection{Bundles: []string{"b", "c"}, Concepts: []string{"a"}}
	if got := fmt.Sprint(ab.Plus(bc), ab.Minus(bc), ab.Minus(view.Selection{All: true}), ab); got != "{[a] [a b c] false} {[] [a] false} {[] [] false} {[] [a b] false}" {
		t.Error(got)
	}
}

func TestAnErrorNamesItsConceptOnce(t *testing.T) {
	err := view.ForConcept("map", view.ForConcept("tile", view.ForConcept("tile", io.EOF)))
	if err.Error() != `concept "map": concept "tile": EOF` || !errors.Is(err, io.EOF) || view.ForConcept("map", nil) != nil {
		t.Error(err)
	}
}
