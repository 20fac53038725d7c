package scaffold

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAnyNamesCompileToExportedConstants(t *testing.T) {
	x := &release.Index{Bundles: []release.Bundle{{Name: "menu"}}}
	for _, name := range []string{"ui/main-menu.png", "a-b", "a_b", "bundle/menu", "1-12", "11-2", "音楽", "+", `"quoted" */`, "étoile"} {
		x.Concepts = append(x.Concepts, release.Concept{Name: name})
	}
	source, err := Constants(x, "assets")
	sample.Must(t, err)
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", source, parser.ParseComments)
	sample.Must(t, err)
	pkg, err := new(types.Config).Check("assets", fset, []*ast.File{file}, nil)
	sample.Must(t, err)
	values := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		if c := pkg.Scope().Lookup(name).(*types.Const); c.Exported() {
			values[name] = constant.StringVal(c.Val())
		}
	}
	if len(values) != 11 || values["UiMainMenuPng"] != "ui/main-menu.png" || values["Concept1_12"] != "1-12" || values["AB"] != "" || !ast.IsGenerated(file) {
		t.Errorf("got:\n%s", source)
	}
}
