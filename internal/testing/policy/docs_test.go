package policy

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
)

// pages returns the text of the README and of every page under docs, by file name.
func pages(t *testing.T) map[string]string {
	root := testenv.ModuleRoot()
	names := []string{filepath.Join(root, "README.md")}
	err := filepath.WalkDir(filepath.Join(root, "docs"), func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(data)
	}
	return texts
}

// pageName returns a page's path from the top of the module, as the README links to it.
func pageName(file string) string {
	return filepath.ToSlash(strings.TrimPrefix(file, testenv.ModuleRoot()+string(filepath.Separator)))
}

var snippetImports = append(publicPaths(),
	"archive/zip", "context", "embed", "encoding/json", "errors", "fmt", "image", "image/color", "image/png", "io", "io/fs", "log", "log/slog",
	"net/http", "os", "path", "strconv", "strings", "testing", "time",
	"github.com/hajimehoshi/ebiten/v2", "github.com/hajimehoshi/ebiten/v2/audio",
	"github.com/hajimehoshi/ebiten/v2/inpututil", "github.com/hajimehoshi/ebiten/v2/text/v2")

// given is what a snippet may use without declaring it.
const given = `
var (
	l             *loader.Loader
	scene, level  *loader.Scope
	ctx           context.Context
	url, dir      string
	screen        *ebiten.Image
	t             *testing.T
	err           error
)
`

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	topDecl = regexp.MustCompile(`(?m)^(?:(?:func|type) .*\{\n(?s:.*?)^\}\n|(?:func|type) .*\n|//go:embed .*\nvar .*\n)`)
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

// parseSnippet makes a file of a snippet: its declarations, and a function of the rest.
func parseSnippet(files *token.FileSet, snippet string) (*ast.File, error) {
	if strings.HasPrefix(snippet, "package ") {
		return parser.ParseFile(files, "", snippet, 0)
	}
	var source strings.Builder
	source.WriteString("package snippet\n")
	for _, path := range snippetImports {
		fmt.Fprintf(&source, "import %q\n", path)
	}
	source.WriteString(given + strings.Join(topDecl.FindAllString(snippet, -1), ""))
	rest := topDecl.ReplaceAllString(snippet, "")
	if f, err := parser.ParseFile(files, "", source.String()+rest, 0); err == nil {
		return f, nil
	}
	return parser.ParseFile(files, "", source.String()+"func _() error {\n"+rest+"\nreturn nil\n}", 0)
}

func TestSnippetsCompile(t *testing.T) {
	imports, checked := newImporter(t, snippetImports...), 0
	for name, text := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			checked++
			files := token.NewFileSet()
			file, err := parseSnippet(files, block[1])
			if err != nil {
				t.Errorf("%s: %v in\n%s", pageName(name), err, block[1])
				continue
			}
			config := types.Config{Importer: imports, Error: func(err error) {
				if !strings.Contains(err.Error(), "not used") {
					t.Errorf("%s: %v in\n%s", pageName(name), err, block[1])
				}
			}}
			_, _ = config.Check("snippet", files, []*ast.File{file}, nil) // Error has had them all
		}
	}
	if checked == 0 {
		t.Error("no snippet was found")
	}
}

func anchors(text string) (all []string) {
	for _, m := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(m[1]), " ", "-"), ""))
	}
	return all
}

func TestLinksLeadSomewhereAndTheReadmeListsEveryPage(t *testing.T) {
	texts := pages(t)
	readme := texts[filepath.Join(testenv.ModuleRoot(), "README.md")]
	for name, text := range texts {
		if page := pageName(name); page != "README.md" && !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, m := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			target := name
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(name), m[1])
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !slices.Contains(anchors(texts[target]), m[2]) {
				t.Errorf("%s links to %s, which does not exist", pageName(name), m[0][1:])
			}
		}
	}
}
