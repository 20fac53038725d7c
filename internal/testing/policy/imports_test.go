package policy

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
)

const module = "github.com/satchel/satchel/"

// coreModules are the only modules that may reach a game's binary through the core.
var coreModules = []string{
	"github.com/cespare/xxhash/v2", "github.com/gofrs/flock", "github.com/hashicorp/go-cleanhttp", "github.com/hashicorp/go-retryablehttp",
	"github.com/klauspost/compress", "go.etcd.io/bbolt",
	"golang.org/x/sync", "golang.org/x/sys", "golang.org/x/text", "golang.org/x/time",
}

// testModules may also be in the core's tests, some of which run the real build.
var testModules = []string{
	"go.uber.org/goleak", "pgregory.net/rapid", "github.com/pelletier/go-toml/v2", "github.com/bmatcuk/doublestar/v4",
	"golang.org/x/image", "github.com/rogpeppe/go-internal",
	"github.com/go-text/typesetting", "github.com/hajimehoshi/go-mp3", "github.com/jfreymuth/vorbis", "howett.net/plist",
}

func goTool(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = testenv.ModuleRoot(), append(os.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return string(out)
}

func TestTheCoreLinksOnlyTheModulesThatItMay(t *testing.T) {
	for _, target := range []string{"linux/amd64", "windows/amd64", "js/wasm"} {
		goos, goarch, _ := strings.Cut(target, "/")
		for withTests, more := range map[string][]string{"-test=false": nil, "-test=true": testModules} {
			allowed := slices.Concat([]string{strings.TrimSuffix(module, "/")}, coreModules, more)
			list := goTool(t, []string{"GOOS=" + goos, "GOARCH=" + goarch}, "list", "-deps", withTests,
				"-f", "{{with .Module}}{{.Path}} {{$.ImportPath}}{{end}}", "./index", "./transport", "./cache", "./loader")
			for line := range strings.Lines(list) {
				if fields := strings.Fields(line); !slices.Contains(allowed, fields[0]) || goos == "js" && fields[0] == "go.etcd.io/bbolt" {
					t.Errorf("the core imports %s on %s, with %s", fields[1], target, withTests)
				}
			}
		}
	}
}
