package scan

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAPatternThatMatchesNothingGetsAHint(t *testing.T) {
	for pattern, hint := range map[string]string{
		"**/raw": `write "**/raw/**"`, "b.txt": `write "**/b.txt"`, "assets/a/**": `write "a/**"`, "c.psd": "are excluded", "z": "correct it",
	} {
		dir := sample.Tree(t, sample.Files{"assets/satchel.toml": "exclude = 'c.psd'\ncore = '" + pattern + "'", "assets/a/raw/b.txt": "", "assets/c.psd": ""})
		_, p := scan(t, Options{Source: filepath.Join(dir, "assets")})
		sample.WantError(t, p.Problems.Err(), hint)
	}
}

func TestAVariantThatNoPlayerGetsIsReportedOnce(t *testing.T) {
	files := sample.Files{
		"satchel.toml": "asset = [{ files = 't/{season}/*' }, { files = 'k/{platform}/*' }, { files = 's/{skin}/*' }]\nwindow = [{ variable = 'season', value = 'winter' }]",
		"t/Winter/a":   "", "t/wintr/a": "", "t/wintr/b": "", "k/macos/a": "", "k/switch/a": "", "s/red/a": "",
	}
	p := planOf(t, files)
	sample.WantError(t, p.Problems, "2 problems", `t/wintr/a: warning: no player gets`, `k/macos/a: clients call the platform "macos" darwin`)

	files["satchel.toml"] = "platforms = 'macos'\nasset = [{ files = 'k/{platform}/*' }]"
	sample.WantError(t, planOf(t, files).Problems, "1 problem", "k/switch/a")
}

func TestAManifestIsNotPublishedByMistake(t *testing.T) {
	sample.WantError(t, planOf(t, sample.Files{"satchel.toml.txt": ""}).Problems.Err(), "must be exactly satchel.toml")
	sample.WantError(t, planOf(t, sample.Files{"Satchel.toml": ""}).Problems.Err(), "must be exactly satchel.toml")
	sample.WantError(t, planOf(t, sample.Files{"assets/satchel.toml": ""}).Problems.Err(), "did you mean to build assets?")
}

func TestAGitLFSPointerOfAnyKindIsAnError(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 9\n"
	sample.WantError(t, planOf(t, sample.Files{"a.ogg": pointer, "b.png": pointer, "c": "\ufeff" + pointer}).Problems.Err(),
		"a.ogg: this is a Git LFS", "b.png: this is a Git LFS", "c: this is a Git LFS")
}

func TestWhatEbitenassetCannotDecodeIsWarnedOfInEveryBuild(t *testing.T) {
	flac := "fLaC" + sample.Noise(1, 2*smallFile)
	o := Options{State: t.TempDir(), Source: sample.Tree(t, sample.Files{
		"satchel.toml": "own-decoder = 'mine/**'\nexclude = 'raw.flac'\ngenerate = [{ files = 'in.flac', concept = 'out.ogg', command = ['cat', '{input}'] }]",
		"a.flac":       flac, "b.woff2": "wOF2" + strings.Repeat(" ", 100), "mine/c.flac": flac, "raw.flac": flac, "in.flac": flac,
	})}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * 24 * time.Hour) // on the fake clock, every file is now old enough to be remembered
		for range 2 {
			planner, p := scan(t, o)
			sample.Must(t, errors.Join(p.Problems.Err(), planner.Save()))
			sample.WantError(t, p.Problems, "3 problems", "a.flac: warning: ", "FLAC", "b.woff2: warning: ", "in.flac: warning: in what [[generate]] makes of it", "own-decoder")
		}
	})
}

func TestAnExclusionThatMissesItsFilesByASlipIsAnError(t *testing.T) {
	for pattern, hint := range map[string]string{"*.txt": `write "**/*.txt"`, "notes": `write "**/notes/**"`, "A/notes": "letter case", "elsewhere": "", "*.wav": ""} {
		p := planOf(t, sample.Files{"satchel.toml": "exclude = '" + pattern + "'", "a/notes/plot.txt": ""})
		if hint == "" {
			sample.Must(t, p.Problems.Err())
			sample.WantError(t, p.Problems, "warning")
		} else {
			sample.WantError(t, p.Problems.Err(), hint)
		}
	}
}

func TestADamagedImageOrMapIsAnErrorWithNoManifestToo(t *testing.T) {
	p := planOf(t, sample.Files{"a.png": sample.PNG(4, 4)[:50], "b.tmx": "<map>", "c.tmx": `<map><image source="gone.png"/></map>`})
	sample.WantError(t, p.Problems.Err(), "a.png: the image is broken", "b.tmx: the map is broken", "c.tmx:1: it refers to gone.png")
}

func TestWhatSatchelWroteIsNeverAnAsset(t *testing.T) {
	head, err := (&release.Head{Channel: "live", Indexes: []release.Range{{Object: release.Object{SHA256: release.Sum(nil)}}}}).Encode(nil)
	sample.Must(t, err)
	dir := sample.Tree(t, sample.Files{"config/live.json": "{}"})
	planner, _ := scan(t, Options{Source: dir})
	sample.Write(t, dir, sample.Files{
		"baked/head.json": string(head), "baked/objects/a": "", "copied/live.json": string(head), "killed/.satchel/busy/w": "", "killed/objects/a": "",
	})
	p, err := planner.Update(t.Context(), "baked/objects/a", "copied/live.json", "killed/objects")
	sample.Must(t, err)
	wantConcepts(t, p, "config/live.json +config")
	_, p = scan(t, Options{Source: dir})
	wantConcepts(t, p, "config/live.json +config")
}

func TestABrokenConceptIsDescribedWithWhatItLacks(t *testing.T) {
	planner, p := scan(t, Options{Source: sample.Tree(t, sample.Files{
		"satchel.toml": "core = 'ui'\nasset = [{ files = 'ui/{language}/*' }]\ngenerate = [{ files = '*.wav', concept = '*.ogg', command = ['./absent'] }]",
		"ui/de/a.png":  "half", "b.wav": "",
	})})
	none := []release.Variant{}
	want := []Broken{
		{release.Concept{Name: "b.ogg", Template: "b.wav", Variants: none}, []Missing{{File: "b.wav"}}},
		{release.Concept{Name: "ui/a.png", Template: "ui/{language}/a.png", Core: true, Bundles: []string{"ui"}, Variants: none},
			[]Missing{{map[string]string{"language": "de"}, "ui/de/a.png", filepath.Join(planner.Root(), "ui", "de", "a.png")}}},
	}
	if !reflect.DeepEqual(p.Broken, want) {
		t.Errorf("got %+v\nwant %+v", p.Broken, want)
	}
	sample.WantError(t, p.Problems.Err(), "./absent is not installed")
}
