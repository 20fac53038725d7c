package bake

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/testing/sample"
)

func built(t *testing.T) (Options, *release.Head) {
	files := sample.Files{"satchel.toml": `core = ["title", "text", "keys"]
		needs = { title = "font" }
		asset = [{ files = "title.{season}.{shop}" }, { files = "title.{season}" }, { files = "title.{shop}" }, { files = "text.{language}" }, { files = "keys.{platform}" }]
		window = [{ variable = "season", value = "winter", from = 2000-01-01 }]
		split = [{ variable = "shop", arms = { old = 1, new = 1 } }]`}
	for name := range strings.FieldsSeq("title title.winter title.new title.winter.new text.de text.en keys.web keys.linux font remote") {
		files[name] = name + strings.Repeat(" ", 500)
	}
	dist := t.TempDir()
	r, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: dist})
	sample.Must(t, err)
	return Options{Release: destination.NewFolder(dist), Out: t.TempDir()}, r.Head
}

func TestABakeHoldsOneProfileAtEveryDateAndInEveryArm(t *testing.T) {
	o, source := built(t)
	sample.Write(t, o.Out, sample.Files{"embed.go": "ours", "objects/notes": "ours"})
	for _, language := range []string{"de", "en"} {
		o.Profile, o.Pin = index.Profile{Language: language, Platform: "web"}, language == "en"
		_, err := Run(t.Context(), o)
		sample.Must(t, err)
		files := sample.Read(t, o.Out)
		head, err := release.DecodeHead([]byte(files[release.BakedHead]))
		sample.Must(t, err)
		if head.Sequence != source.Sequence || !head.Published.Equal(source.Published) || head.Pinned != o.Pin {
			t.Errorf("the head is %+v", head)
		}
		if got := files["objects/.gitattributes"]; got != "* -text\n" {
			t.Errorf("Git is told %q", got)
		}
		indexPath := release.BakedPath(head.Indexes[0].SHA256)
		_, err = index.Parse([]byte(files[indexPath]))
		sample.Must(t, err)
		var got []string
		for path, content := range files {
			if path != indexPath && path != release.BakedHead && (content == "ours" || path == release.BakedPath(release.Sum([]byte(content)))) {
				got = append(got, strings.TrimSpace(content))
			}
		}
		slices.Sort(got)
		if want := "font keys.web ours ours text." + language + " title title.new title.winter title.winter.new"; strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestABakeHoldsEveryCombinationOfItsValues(t *testing.T) {
	files := sample.Files{"satchel.toml": "core = 'a'\nasset = [{ files = '{language}/{quality}/{platform}/a' }]"}
	for i := range 27 {
		name := path.Join([]string{"de", "en", "fr"}[i%3], []string{"low", "medium", "high"}[i/3%3], []string{"ios", "linux", "web"}[i/9], "a")
		files[name] = name
	}
	dist := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: dist})
	sample.Must(t, err)
	o := Options{Release: destination.NewFolder(dist), Out: t.TempDir(), Languages: []string{"de", "fr-CA"}, Qualities: []string{"low", "high"}, Platforms: []string{"ios", "web"}}
	_, err = Run(t.Context(), o)
	sample.Must(t, err)
	baked := sample.Read(t, o.Out)
	for name, content := range files {
		_, got := baked[release.BakedPath(release.Sum([]byte(content)))]
		if want := regexp.MustCompile(`^(de|fr)/(low|high)/(ios|web)/`).MatchString(name); got != want {
			t.Errorf("%s: baked is %v", name, got)
		}
	}
}

func TestABakeThatCannotWorkWritesNothing(t *testing.T) {
	o, _ := built(t)
	_, err := Run(t.Context(), o)
	sample.WantError(t, err, "keys", "--platform")
	o.Profile = index.Profile{Platform: "web", Quality: "lwo"}
	_, err = Run(t.Context(), o)
	sample.WantError(t, err, "want one of low, medium, high")
	o.Profile = index.Profile{Platform: "web", Language: "german"}
	_, err = Run(t.Context(), o)
	sample.WantError(t, err, "not a language")
	sample.Write(t, o.Out, sample.Files{release.BakedHead: "ours"})
	o.Profile = index.Profile{Platform: "web"}
	_, err = Run(t.Context(), o)
	sample.WantError(t, err, "not from an earlier bake")
	if files := sample.Read(t, o.Out); len(files) != 1 {
		t.Errorf("the folder has %d files", len(files))
	}
}

func TestValuesWithNoVariantAreNamed(t *testing.T) {
	files := sample.Files{
		"satchel.toml": "core = ['text', 'keys']\nasset = [{ files = 'text.{language}' }, { files = 'keys.{platform}' }]",
		"text.en":      "1", "text.de": "2", "keys": "3", "keys.darwin": "4", "keys.windows": "5",
	}
	dist := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: dist})
	sample.Must(t, err)
	r, err := Run(t.Context(), Options{Release: destination.NewFolder(dist), Out: t.TempDir(), Languages: []string{"de-AT", "all"}, Platforms: []string{"Windows", "macos"}})
	sample.Must(t, err)
	want := []string{
		`No core concept has a variant for the language "all", only for de, en.`,
		`No core concept has a variant for the platform "macos", only for darwin, windows.`,
	}
	if !slices.Equal(r.Warnings, want) {
		t.Errorf("the warnings are %q", r.Warnings)
	}
}

func TestASecretIsBakedOnlyIfItsManifestAllowedIt(t *testing.T) {
	source := sample.Tree(t, sample.Files{"satchel.toml": "core = 'a.pem'\nallow-secrets = 'a.pem'", "a.pem": sample.PrivateKey()})
	planner, err := scan.New(scan.Options{Source: source, State: t.TempDir()})
	sample.Must(t, err)
	plan, err := planner.Scan(t.Context())
	sample.Must(t, err)
	bake := func() (sample.Files, error) {
		dist, out := t.TempDir(), t.TempDir()
		_, err := build.Write(t.Context(), plan, build.Options{Out: dist})
		sample.Must(t, err)
		_, err = Run(t.Context(), Options{Release: destination.NewFolder(dist), Out: out})
		return sample.Read(t, out), err
	}
	if files, err := bake(); err != nil || files[release.BakedPath(release.Sum([]byte(sample.PrivateKey())))] == "" {
		t.Errorf("got %q, %v", files, err)
	}
	plan.Index.Concepts[0].SecretAllowed = false
	files, err := bake()
	if sample.WantError(t, err, "a.pem holds a private key"); len(files) > 0 {
		t.Errorf("it left %q", files)
	}
}
