package policy

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
)

// layers says who may import whom. "a, b < c, d" lets c and d import a and b, and
// whatever those may import. It does not let c import d.
//
// A name is a folder of the module, without "internal/". It stands for every package
// below it that has no name of its own, and those may import each other. The rules
// hold on every platform. Test files are exempt.
const layers = `
	# What a game links.
	base < format < index, transport, store, loader/loadertest
	store < cache
	cache, index, transport < client/workers < client/probe, client/embedded, client/retention
	client/embedded < client/overrides < client/view
	cache < client/realfiles < client/probe
	client/retention < client/view, client/download, client/derived
	client/view, client/download < client/readahead
	client/probe, client/embedded, client/readahead < client/locate < client/keeping < client/indexes
	client/locate < client/handles
	client/keeping < client/page < client/indexes
	format < client/device, client/webimage
	client/indexes, client/handles, client/derived, client/device, client/webimage < loader
	loader < loader/ebitenasset
	loader < console < loader/console

	# The satchel command.
	index, transport < pipeline
	pipeline, console < dev < cli < cmd

	# Only tests and demos reach the test support.
	loader/console, loader/ebitenasset, loader/loadertest < example
	example, cli < testing
	example, testing < example/game/origin
`

// maxWings bounds the folders directly under internal.
const maxWings = 12

// A layering gives, for each name in a table, the names that it may import.
type layering map[string]map[string]bool

func parseLayers(table string) layering {
	l := layering{}
	for line := range strings.Lines(table) {
		line, _, _ = strings.Cut(line, "#")
		var lower []string
		for step := range strings.SplitSeq(line, "<") {
			names := strings.Fields(strings.ReplaceAll(step, ",", " "))
			for _, name := range names {
				if l[name] == nil {
					l[name] = map[string]bool{}
				}
				for _, below := range lower {
					l[name][below] = true
				}
			}
			lower = names
		}
	}
	for via := range l {
		for _, allowed := range l {
			if allowed[via] {
				maps.Copy(allowed, l[via])
			}
		}
	}
	return l
}

// nameOf returns the longest name that covers a package's folder, or ".".
func (l layering) nameOf(folder string) string {
	name := strings.TrimPrefix(folder, "internal/")
	for l[name] == nil && name != "." {
		name = path.Dir(name)
	}
	return name
}

// check says why the package in one folder may not import that in another.
func (l layering) check(from, to string) error {
	importer, imported := l.nameOf(from), l.nameOf(to)
	switch {
	case importer == "." || imported == ".":
		return fmt.Errorf("%s imports %s, and the table of layers lacks one of them", from, to)
	case importer == "example" && strings.HasPrefix(to, "internal/"):
		return fmt.Errorf("%s imports %s, but an example shows only the public API", from, to)
	case importer == "example" && strings.HasPrefix(to, "example/"):
		return nil // the game's built-in origin stands in for the satchel command
	case importer != imported && !l[importer][imported]:
		return fmt.Errorf("%s imports %s, but %s is not below %s", from, to, imported, importer)
	}
	return nil
}

// ownImports returns the module's packages that each of its source files imports. It
// reads no build tags, so it sees every platform.
func ownImports(t *testing.T) map[string][]string {
	root, imports := os.DirFS(testenv.ModuleRoot()), map[string][]string{}
	must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || name != "." && entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		must(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		must(t, err)
		for _, spec := range file.Imports {
			if folder, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), module); ok {
				imports[name] = append(imports[name], folder)
			}
		}
		return nil
	}))
	return imports
}

func TestImportsFollowTheLayers(t *testing.T) {
	l, imports := parseLayers(layers), ownImports(t)
	for name, allowed := range l {
		if allowed[name] {
			t.Errorf("the table puts %s below itself", name)
		}
	}
	if !slices.Contains(imports["cmd/satchel/main.go"], "internal/cli") {
		t.Fatal("the module's source was not found")
	}
	for file, folders := range imports {
		for _, folder := range folders {
			if err := l.check(path.Dir(file), folder); err != nil {
				t.Errorf("%s: %v", path.Base(file), err)
			}
		}
	}
}

func TestTheLayersRefuseAnArrowThatRunsBackwards(t *testing.T) {
	l := parseLayers(layers)
	for _, arrow := range []string{
		"internal/base/units internal/format/release", "internal/format/release index", "index cache", "transport index",
		"internal/store/catalog cache", "internal/client/view loader", "internal/client/view internal/pipeline/build",
		"loader loader/console", "loader internal/testing/sample", "internal/pipeline/build internal/dev/localhost",
		"internal/dev/devserver internal/cli/verb", "internal/cli internal/testing/testenv",
		"example/bot internal/base/units", "internal/unlisted index",
	} {
		if from, to, _ := strings.Cut(arrow, " "); l.check(from, to) == nil {
			t.Errorf("%s may import %s", from, to)
		}
	}
}

func TestInternalHasFewWings(t *testing.T) {
	wings, err := fs.ReadDir(os.DirFS(testenv.ModuleRoot()), "internal")
	if err != nil || len(wings) > maxWings {
		t.Errorf("internal has %d folders, want at most %d: %v", len(wings), maxWings, err)
	}
}
