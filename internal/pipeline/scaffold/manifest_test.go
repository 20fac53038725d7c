package scaffold

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func plan(t *testing.T, files sample.Files, namesOnly bool) *scan.Plan {
	t.Helper()
	planner, err := scan.New(scan.Options{Source: sample.Tree(t, files), State: t.TempDir(), NamesOnly: namesOnly})
	sample.Must(t, err)
	p, err := planner.Scan(t.Context())
	if err != nil || p.Problems.Err() != nil {
		t.Fatalf("%v %v\n%s", err, p.Problems, files["satchel.toml"])
	}
	return p
}

// draft returns the manifest for files of these names.
func draft(t *testing.T, names []string) (string, sample.Files) {
	files := sample.Files{}
	for _, name := range names {
		files[name] = ""
	}
	return Manifest(plan(t, files, true)), files
}

var offer = regexp.MustCompile(`(?m)^# (languages = .*)|^# This would .*\n# (.*\n)# (.*)|^# (\[\[bundle\]\]\n)# (.*\n)# (.*)`)

// concepts returns the names that the files get once all the offers of a drafted manifest are taken.
func concepts(t *testing.T, names []string) (got []string) {
	t.Helper()
	manifest, files := draft(t, names)
	files["satchel.toml"] = offer.ReplaceAllString(manifest, "$1$2$3$4$5$6")
	for _, c := range plan(t, files, true).Index.Concepts {
		got = append(got, c.Name)
	}
	return got
}

func TestADraftBuildsWhatTheFolderBuiltWithoutIt(t *testing.T) {
	files := sample.Files{
		"ui/sound-low.png": sample.PNG(2, 2), "ui/sound-high.png": sample.PNG(3, 3), "text/en/a.txt": "", "text/de/a.txt": "",
		"w.ldtk": `{"defs": {"tilesets": [{"relPath": "t.aseprite"}, {"relPath": "t.psd"}]}}`, "t.aseprite": "", "t.psd": "", "hero.ase": "",
		"menu/only.psd": "", "art/[1] scrambled.png": "not an image",
	}
	before := plan(t, files, false)
	files["satchel.toml"] = Manifest(before)
	after := plan(t, files, false)
	for i := range after.Index.Concepts {
		after.Index.Concepts[i].Core = false
	}
	if !reflect.DeepEqual(before.Index, after.Index) || len(after.Index.Concepts) != 9 {
		t.Errorf("%+v became %+v", before.Index, after.Index)
	}
	if want := "# This would make \"ui/sound-high.png\" a variant of \"ui/sound.png\".\n# [[asset]]"; !strings.Contains(files["satchel.toml"], want) {
		t.Errorf("got %s", files["satchel.toml"])
	}
}

func TestADraftOffersOnlyRealVariants(t *testing.T) {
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

		"en_intro.txt ru_intro.txt":                                     "intro.txt",
		"raw/en.txt raw/ru.txt raw/en_intro.txt raw/ru_intro.txt":       "raw.txt raw/intro.txt",
		"en_ui.txt pt_BR_ui.txt zh-Hant_ui.txt en_map.txt de_map.txt":   "map.txt ui.txt",
		"v/line_en_001.ogg v/line_ja_001.ogg v/a.en.2.srt v/a.fr.2.srt": "v/a.2.srt v/line_001.ogg",
		"en_intro.txt ru_intro.txt old_intro.txt ru_notes.txt":          "intro.txt old_intro.txt ru_notes.txt",
		"en_a.txt ru_a.txt a_en.txt a_ru.txt":                           "a.txt en_a.txt ru_a.txt",
		"en_a.txt ru_a.txt A.txt":                                       "A.txt en_a.txt ru_a.txt",
		"en_a ru_a a/b":                                                 "a/b en_a ru_a",
		"bg_1.png fx_1.png ui_1.png hi_hat.wav lo_hat.wav no_key.png":   "bg_1.png fx_1.png hi_hat.wav lo_hat.wav no_key.png ui_1.png",
		"low_health.png high_health.png locales/no_data.png":            "high_health.png locales/no_data.png low_health.png",
		"en_1.txt bg_1.txt en_b.txt ru_b.txt be_b.txt":                  "b.txt bg_1.txt en_1.txt",
		"btn_no.txt btn_hi.txt user_id.txt user_no.txt":                 "btn_hi.txt btn_no.txt user_id.txt user_no.txt",
		"flag_de.txt flag_fr.txt flags/en.txt flags/it.txt":             "flag_de.txt flag_fr.txt flags/en.txt flags/it.txt",
		"en_a.txt it_a.txt no_a.txt":                                    "a.txt",

		"[old]{x}/a UI/b": "UI/b [old]{x}/a",
	} {
		if got := strings.Join(concepts(t, strings.Fields(files)), " "); got != want {
			t.Errorf("%s became %s, want %s", files, got, want)
		}
	}
}

func TestManyTranslatedFilesGetOnePattern(t *testing.T) {
	var names []string
	for i := range 2000 {
		names = append(names, fmt.Sprintf("voice/%s_%03d.ogg", []string{"en", "ru"}[i%2], i/2))
	}
	if got, _ := draft(t, names); strings.Count(got, "\n# [[asset]]") != 1 || !strings.Contains(got, `"voice/{language}_*.ogg"`) {
		t.Errorf("got %.2000s", got)
	}
}

func TestADraftOfAnyNamesBuilds(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	pick := func(words string) string { return strings.Fields(words)[dice.IntN(len(strings.Fields(words)))] }
	for range 150 {
		var names []string
		for range 12 {
			word := func() string { return pick("en ru pt_BR pt-BR a a b old low high") }
			names = append(names, path.Join(pick(". . t locales en ru"), word()+pick("_ _ - .")+word()+".txt"))
		}
		concepts(t, sortedSet(names))
	}
}

func TestAFolderThatStartsWithASpaceIsStillMatched(t *testing.T) {
	if got := concepts(t, []string{" first/a"}); !slices.Equal(got, []string{" first/a"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheCorpusHasVariantsOnlyInItsLocales(t *testing.T) {
	names := slices.Collect(maps.Keys(sample.Read(t, filepath.Join(testenv.Corpus(t), "game"))))
	if got := concepts(t, names); len(got) != 811-25+2 || !slices.Contains(got, "locales/game.po") {
		t.Errorf("got %d concepts", len(got))
	}
}
