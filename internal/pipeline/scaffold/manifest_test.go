package scaffold

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// concepts returns the names that a drafted manifest gives the files.
func concepts(t *testing.T, names []string) (got []string) {
	t.Helper()
	files := sample.Files{"satchel.toml": Manifest(names)}
	for _, name := range names {
		files[name] = ""
	}
	planner, err := scan.New(scan.Options{Source: sample.Tree(t, files), State: t.TempDir(), NamesOnly: true})
	sample.Must(t, err)
	p, err := planner.Scan(t.Context())
	if err != nil || len(p.Problems) > 0 {
		t.Fatalf("%v %v\n%s", err, p.Problems, files["satchel.toml"])
	}
	for _, c := range p.Index.Concepts {
		got = append(got, c.Name)
	}
	return got
}

func TestADraftBuildsAndFindsOnlyRealVariants(t *testing.T) {
	for files, want := range map[string]string{
		"": "",
		"locales/de/a.po locales/be@tarask/a.po locales/fil/a.po": "locales/a.po",
		"text/en.json text/fr.json":                               "text.json",
		"en/a de/a ui/b":                                          "de/a en/a ui/b",
		"en/a de/a":                                               "a",
		"art/low/de/a art/high/en/a art/low/b art/high/b":         "art/a art/b",
		"hero@low.png hero@high.png art/hero.PSD":                 "hero.png",
		"keys/web/a keys/linux/a keys/all/a":                      "keys/all/a keys/linux/a keys/web/a",
		"t/wall_en.png t/wall_es.png t/wall_ne.png t/wall_se.png": "t/wall_en.png t/wall_es.png t/wall_ne.png t/wall_se.png",
		"[old]{x}/a UI/b":                                         "UI/b [old]{x}/a",
	} {
		if got := strings.Join(concepts(t, strings.Fields(files)), " "); got != want {
			t.Errorf("%s became %s, want %s", files, got, want)
		}
	}
}

func TestAFolderThatStartsWithASpaceIsStillMatched(t *testing.T) {
	if got := concepts(t, []string{" first/a"}); !slices.Equal(got, []string{" first/a"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheCorpusHasVariantsOnlyInItsLocales(t *testing.T) {
	names, err := scan.List(filepath.Join(testenv.Corpus(t), "game"))
	sample.Must(t, err)
	if got := concepts(t, names); len(got) != 811-25+2 || !slices.Contains(got, "locales/game.po") {
		t.Errorf("got %d concepts from\n%s", len(got), Manifest(names))
	}
}
