package webcmd

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func run(args ...string) (string, error) {
	var output strings.Builder
	cmd := Verbs()[0]
	cmd.SetArgs(args)
	cmd.SetErr(&output)
	cmd.SetOut(&output)
	err := cmd.Execute()
	return output.String(), err
}

func TestContentIsCopiedOrLeftOnItsHost(t *testing.T) {
	testenv.Slow(t)
	game := sample.Tree(t, sample.Files{"go.mod": "module pong\n", "main.go": "//go:build demo\n\npackage main\nfunc main() {}\n"})
	release := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"a": "a"}), Out: release, Channel: "qa"})
	sample.Must(t, err)
	host := httptest.NewServer(http.FileServer(http.Dir(release)))
	defer host.Close()

	out := filepath.Join(t.TempDir(), "my site")
	output, err := run(game, "--out", out, "--tags", "demo", "--content", release, "--channel", "qa")
	if err != nil || !strings.Contains(output, `must open the IndexURL "content/qa.json"`) || sample.Read(t, out)["content/qa.json"] == "" {
		t.Errorf("%v: %s", err, output)
	}
	if want := `satchel serve "` + out + `"`; !strings.Contains(output, want) {
		t.Errorf("it printed %q, want %q in that", output, want)
	}

	_, err = run(game, "--out", out, "--tags", "demo", "--channel", "qa")
	if err != nil || !strings.Contains(sample.Read(t, out)["index.html"], `"head":"content/qa.json"`) {
		t.Errorf("a build with no --content must find the content in its folder: %v", err)
	}

	out = t.TempDir()
	_, err = run(game, "--out", out, "--tags", "demo", "--index", host.URL, "--channel", "qa")
	sample.Must(t, err)
	if site := sample.Read(t, out); !strings.Contains(site["index.html"], `"head":"`+host.URL+`/qa.json"`) || site["content/qa.json"] != "" {
		t.Error("the page must name the host's head, and the folder have no content")
	}

	_, err = run(game, "--out", out, "--index", release)
	sample.WantError(t, err, "use --content")
	_, err = run(game)
	sample.WantError(t, err, "--out is missing")
}
