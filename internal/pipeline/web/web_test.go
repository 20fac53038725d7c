package web_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// newGame returns a module whose program is next to nothing, and so links quickly.
func newGame(t *testing.T, more string) string {
	return sample.Tree(t, sample.Files{"go.mod": "module example.com/pong\n", "main.go": "package main\nfunc main() {}\n" + more})
}

func contentOf(t *testing.T, source, out string) *web.Content {
	t.Helper()
	_, err := build.Run(t.Context(), build.Options{Source: source, Out: out, Rehash: true})
	sample.Must(t, err)
	return &web.Content{Files: destination.NewFolder(out), Channel: "live"}
}

func TestTheContentHasOnlyWhatABrowserCanAskFor(t *testing.T) {
	testenv.Slow(t)
	const size = 200_000 // too large for a pack
	ours, theirs := sample.Noise(1, size), sample.Noise(2, size)
	source := sample.Tree(t, sample.Files{"satchel.toml": "[[asset]]\nfiles = '{platform}/*'", "web/icon": ours, "windows/icon": theirs})
	packed := sample.Noise(6, 100)
	sample.Write(t, source, sample.Files{"web/a": "a", "web/b": "b", "windows/a": packed, "windows/b": "c"})
	built, o := t.TempDir(), web.Options{Package: newGame(t, ""), Out: t.TempDir(), Keep: 2}
	levels := []string{sample.Noise(3, size), sample.Noise(4, size), sample.Noise(5, size)}
	for _, level := range append(levels, levels[2]) { // the last build changes nothing
		sample.Write(t, source, sample.Files{"level": level})
		o.Content = contentOf(t, source, built)
		_, err := web.Build(t.Context(), o)
		sample.Must(t, err)
	}
	site := sample.Read(t, o.Out)
	for what, c := range map[string]struct {
		content string
		want    bool
	}{
		"the web's icon": {ours, true}, "the icon for Windows": {theirs, false},
		"the level": {levels[2], true}, "the level that running games may want": {levels[1], true}, "the level before that": {levels[0], false},
		"the head, as it was signed": {sample.Read(t, built)["live.json"], true},
	} {
		if got := slices.Contains(slices.Collect(maps.Values(site)), c.content); got != c.want {
			t.Errorf("the site has %s: %t", what, got)
		}
	}
	for name, content := range site {
		if strings.Contains(content, packed) {
			t.Errorf("%s holds a small file for Windows", name)
		}
	}
	if _, err := os.Stat(filepath.Join(o.Out, "content", destination.StateFolder)); err == nil {
		t.Error("the site has the tool's state")
	}
	for _, name := range []string{".nojekyll", ".gitattributes"} {
		_, err := os.Stat(filepath.Join(o.Out, name))
		sample.Must(t, err)
	}
}

func TestASecondChannelLeavesTheFirstWhole(t *testing.T) {
	testenv.Slow(t)
	o := web.Options{Package: newGame(t, ""), Out: t.TempDir()}
	levels := map[string]string{"live": sample.Noise(1, 200_000), "qa": sample.Noise(2, 200_000)}
	for channel, level := range levels {
		built := t.TempDir()
		_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"level": level}), Out: built, Channel: channel})
		sample.Must(t, err)
		o.Content = &web.Content{Files: destination.NewFolder(built), Channel: channel}
		_, err = web.Build(t.Context(), o)
		sample.Must(t, err)
	}
	site := slices.Collect(maps.Values(sample.Read(t, o.Out)))
	for channel, level := range levels {
		if !slices.Contains(site, level) {
			t.Errorf("the site lacks the level of %s", channel)
		}
	}
}

func TestThePageFetchesNothingThatIsBaked(t *testing.T) {
	baked, fetched := sample.Noise(1, 200_000), sample.Noise(2, 200_000)
	bakedDigest, fetchedDigest := release.Sum([]byte(baked)), release.Sum([]byte(fetched))
	game := newGame(t, "")
	sample.Write(t, game, sample.Files{
		"baked/" + release.BakedPath(bakedDigest): baked,
		"baked.go": "package main\nimport \"embed\"\n//go:embed baked\nvar baked embed.FS\nfunc init() { baked.Open(\"x\") }",
	})
	source, out := sample.Tree(t, sample.Files{"satchel.toml": `core = ["a", "b"]`, "a": baked, "b": fetched}), t.TempDir()
	_, err := web.Build(t.Context(), web.Options{Package: game, Out: out, Content: contentOf(t, source, t.TempDir())})
	sample.Must(t, err)
	if page := sample.Read(t, out)["index.html"]; strings.Contains(page, bakedDigest.String()) || !strings.Contains(page, fetchedDigest.String()) {
		t.Error("the page must list the second core asset, and only that")
	}
}

func TestAPageOfTheUsersOwnStaysAsItWasWritten(t *testing.T) {
	const before, after = "<!DOCTYPE html>\r\n<H1>Grüße {title}</H1><!-- </body> -->\r\n", "</BODY >\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(before + after)
	sample.Must(t, err)
	folder := sample.Tree(t, sample.Files{"index.html": utf16, "art/logo.png": "logo", ".git/config": "private"})
	o := web.Options{Package: newGame(t, ""), Out: filepath.Join(folder, "site"), Page: folder}
	for range 2 { // the second build must not take the first's output for the page's files
		_, err = web.Build(t.Context(), o)
		sample.Must(t, err)
	}
	site := sample.Read(t, o.Out)
	if page := site["index.html"]; !strings.HasPrefix(page, "\ufeff"+before+`<div id="satchel-loading"`) || !strings.HasSuffix(page, "</script>\n"+after) {
		t.Errorf("the page is %.200q", page)
	}
	if _, err := os.Stat(filepath.Join(o.Out, ".git")); err == nil || site["art/logo.png"] != "logo" || site["site/sw.js"] != "" {
		t.Errorf("the site has %q", slices.Sorted(maps.Keys(site)))
	}
}

func TestThePageLeavesOutWorkFilesAndTakesASecretThatIsNamed(t *testing.T) {
	folder := sample.Tree(t, sample.Files{"index.html": "", "index.html.bak": "draft", "logo.psd": "layers", "demo/key.pem": sample.PrivateKey()})
	o := web.Options{Package: newGame(t, ""), Out: t.TempDir(), Page: folder, AllowSecrets: []string{"./demo/key.pem"}}
	r, err := web.Build(t.Context(), o)
	sample.Must(t, err)
	if site := sample.Read(t, o.Out); site["demo/key.pem"] == "" || site["logo.psd"]+site["index.html.bak"] != "" || !slices.Equal(r.LeftOut, []string{"logo.psd"}) {
		t.Errorf("the site has %q, and lacks %q", slices.Sorted(maps.Keys(site)), r.LeftOut)
	}
}

func TestMistakesAreNamedAndChangeNothing(t *testing.T) {
	game := newGame(t, "")
	for want, c := range map[string]struct {
		web.Options
		out sample.Files
	}{
		"index.html is not from satchel web": {web.Options{Package: game}, sample.Files{"index.html": "<!-- Build with: satchel web . -->"}},
		"sw.js is not from satchel web":      {web.Options{Package: game}, sample.Files{"sw.js": "mine"}},
		"undefined: oops":                    {web.Options{Package: newGame(t, "var _ = oops")}, nil},
		"is not one main package":            {web.Options{Package: "fmt"}, nil},
		"there is no folder gmae":            {web.Options{Package: "gmae"}, nil},
		"read the page":                      {web.Options{Package: game, Page: t.TempDir()}, nil},
		"starts a Go program itself": {
			web.Options{Package: game, Page: sample.Tree(t, sample.Files{"index.html": `<script src="wasm_exec.js"></script>`})}, nil,
		},
		"main.go is source code": {
			web.Options{Package: game, Page: sample.Tree(t, sample.Files{"index.html": "", "cmd/main.go": "package main"})}, nil,
		},
		"main.wasm is a Go program": {
			web.Options{Package: game, Page: sample.Tree(t, sample.Files{"index.html": "", "main.wasm": "\x00asm\x01\x00\x00\x00\x00r\ngo:buildid"})}, nil,
		},
		"keys/release.key: there is a private key": {
			web.Options{Package: game, Page: sample.Tree(t, sample.Files{"index.html": "", "keys/release.key": sample.PrivateKey()})}, nil,
		},
		"index.html: there is a private key": {web.Options{Package: game, Page: sample.Tree(t, sample.Files{"index.html": "<p>" + sample.PrivateKey()})}, nil},
		"read the release":                   {web.Options{Package: game, Content: &web.Content{Files: destination.NewFolder(t.TempDir()), Channel: "live"}}, nil},
		"built or published there": {
			web.Options{Package: game, Content: &web.Content{}}, sample.Files{"content/.satchel/history/live/1.json": "{}"},
		},
	} {
		c.Out = sample.Tree(t, c.out)
		before := sample.Read(t, c.Out)
		_, err := web.Build(t.Context(), c.Options)
		sample.WantError(t, err, want)
		if !maps.Equal(sample.Read(t, c.Out), before) {
			t.Errorf("%s: the folder was changed", want)
		}
	}
}

func TestALinkToAFolderInThePageIsExplained(t *testing.T) {
	page := sample.Tree(t, sample.Files{"index.html": "<p>", "art/logo": "logo"})
	if err := os.Symlink("art", filepath.Join(page, "link")); err != nil {
		t.Skip(err)
	}
	_, err := web.Build(t.Context(), web.Options{Package: newGame(t, ""), Out: t.TempDir(), Page: page})
	sample.WantError(t, err, "link is a link to a folder", "put a copy")
}
