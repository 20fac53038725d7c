package policy

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/satchel/satchel/internal/cli"
)

var record = flag.Bool("record", false, "rewrite api.txt")

var public = []string{"index", "transport", "cache", "cache/cachetest", "loader", "loader/console", "loader/ebitenasset", "loader/loadertest"}

// newImporter returns an importer of those packages and all that they import.
func newImporter(t *testing.T, packages ...string) types.Importer {
	exports := map[string]string{}
	for line := range strings.Lines(goTool(t, nil, append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}

func publicPaths() (paths []string) {
	for _, pkg := range public {
		paths = append(paths, module+pkg)
	}
	return paths
}

// typeText writes a type without the names of its parameters, which may change.
func typeText(t types.Type) string {
	qualify := func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }
	sig, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, qualify)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, typeText(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	text := "func"
	for p := range sig.TypeParams().TypeParams() {
		text += fmt.Sprintf("[%s %s]", p, typeText(p.Constraint()))
	}
	text += "(" + list(sig.Params()) + map[bool]string{true: "..."}[sig.Variadic()] + ")"
	if sig.Results().Len() > 0 {
		text += " (" + list(sig.Results()) + ")"
	}
	return text
}

// promises returns a line for each thing about an object that a program may rely on.
func promises(name string, o types.Object) []string {
	if c, ok := o.(*types.Const); ok {
		return []string{fmt.Sprintf("%s const %s = %s", name, typeText(c.Type()), c.Val().ExactString())}
	}
	named, ok := o.Type().(*types.Named)
	if _, isType := o.(*types.TypeName); !isType {
		return []string{name + " " + typeText(o.Type())}
	} else if !ok {
		return []string{name + " = " + typeText(types.Unalias(o.Type()))}
	}
	lines := []string{name + " type " + typeText(named.Underlying())}
	switch u := named.Underlying().(type) {
	case *types.Struct:
		lines[0] = name + " type struct"
		for i := range u.NumFields() {
			if f := u.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, f.Name(), typeText(f.Type()), u.Tag(i))))
			}
		}
		if types.Comparable(named) && len(lines) > u.NumFields() {
			lines = append(lines, name+" is comparable")
		}
	case *types.Interface: // on one line, since one more method breaks every implementation
		lines[0] = name + " type interface"
		for m := range u.Methods() {
			if m.Exported() {
				lines[0] += "; " + m.Name() + " " + typeText(m.Type())
			}
		}
	}
	for m := range named.Methods() {
		if _, pointer := m.Signature().Recv().Type().(*types.Pointer); m.Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s %smethod %s", name, m.Name(), map[bool]string{true: "pointer "}[pointer], typeText(m.Type())))
		}
	}
	return lines
}

func commandPromises(parent string, cmd *cobra.Command) []string {
	name := parent + " " + cmd.Name()
	lines := []string{name}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { lines = append(lines, fmt.Sprintf("%s --%s %s", name, f.Name, f.Value.Type())) })
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandPromises(name, sub)...)
	}
	return lines
}

func currentAPI(t *testing.T) (lines []string) {
	imports := newImporter(t, publicPaths()...)
	for _, path := range public {
		pkg, err := imports.Import(module + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if o := pkg.Scope().Lookup(name); o.Exported() {
				lines = append(lines, promises(path+"."+name, o)...)
			}
		}
	}
	for _, group := range cli.Groups() {
		for _, cmd := range group.Verbs {
			lines = append(lines, commandPromises("satchel", cmd)...)
		}
	}
	slices.Sort(lines)
	return lines
}

// api.txt is the exact API, so that every change to it shows in a diff. -record rewrites it.
func TestTheAPIIsAsRecorded(t *testing.T) {
	data, err := os.ReadFile("api.txt")
	if err != nil {
		t.Fatal(err)
	}
	recorded, current := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' }), currentAPI(t)
	for _, line := range recorded {
		if !slices.Contains(current, line) && !*record {
			t.Errorf("this is gone from the API; if that is meant, give an upgrade step in CHANGELOG.md and run this test with -record: %s", line)
		}
	}
	for _, line := range current {
		if strings.Contains(line, "internal/") {
			t.Errorf("the API shows an internal type: %s", line)
		}
		if !slices.Contains(recorded, line) && !*record {
			t.Errorf("this is new in the API; if that is meant, run this test with -record: %s", line)
		}
	}
	if *record && !t.Failed() {
		if err := os.WriteFile("api.txt", []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
