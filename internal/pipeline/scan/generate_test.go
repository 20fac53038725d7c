package scan

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"render": render})
}

// render stands for an external tool: render LABEL INPUT [OUTPUT]. It notes each run.
func render() {
	data, err := os.ReadFile(os.Args[2])
	if err != nil || string(data) == "bad" {
		fmt.Fprintln(os.Stderr, "cannot render this")
		os.Exit(3)
	}
	_ = os.WriteFile(filepath.Join(os.Getenv("RENDER_LOG"), os.Args[1]), nil, 0o666)
	if result := os.Args[1] + ":" + string(data); len(os.Args) > 3 {
		_ = os.WriteFile(os.Args[3], []byte(result), 0o666)
	} else {
		fmt.Print(result)
	}
}

// rendered returns the labels of the runs during do.
func rendered(t *testing.T, do func()) string {
	log := t.TempDir()
	t.Setenv("RENDER_LOG", log)
	do()
	var labels []string
	for label := range sample.Read(t, log) {
		labels = append(labels, label)
	}
	slices.Sort(labels)
	return strings.Join(labels, " ")
}

func contents(t *testing.T, p *Plan, concept int) (all []string) {
	for _, v := range p.Index.Concepts[concept].Variants {
		data, err := os.ReadFile(p.Sources[v.SHA256])
		sample.Must(t, err)
		all = append(all, string(data))
	}
	return all
}

func TestTiersAreGeneratedUnlessSupplied(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": "asset = [{ files = '*@{quality}.png' }]\ngenerate = [{ files = '*.png', scale = { low = 0.25, medium = 0.5 } }]",
		"a.png":        sample.PNG(16, 16), "a@low.png": sample.PNG(5, 5),
	})
	wantConcepts(t, p, "a.png [quality=high] [quality=low] [quality=medium]")
	for i, data := range contents(t, p, 0) {
		if c, err := png.DecodeConfig(strings.NewReader(data)); err != nil || c.Width != []int{16, 5, 8}[i] {
			t.Errorf("variant %d is %d wide, %v", i, c.Width, err)
		}
	}
}

var commandTree = sample.Files{
	"satchel.toml": `generated = "gen"
		exclude = "words"
		asset = [{ files = "*.{language}.out" }]
		[[generate]]
		files = "*.in"
		concept = "*.out"
		command = ["render", "{language}", "{input}", "{output}"]
		each = { language = ["de", "fr", "ja"] }
		inputs = "words/{language}"`,
	"-a b;$(c).in": "x", "-a b;$(c).ja.out": "by hand", "words/de": "1", "words/fr": "1",
}

func TestACommandRunsOnlyForWhatChanged(t *testing.T) {
	o := Options{Source: sample.Tree(t, commandTree), State: t.TempDir()}
	for _, step := range []struct {
		edit sample.Files
		want string
	}{{nil, "de fr"}, {nil, ""}, {sample.Files{"words/fr": "2"}, "fr"}} {
		sample.Write(t, o.Source, step.edit)
		got := rendered(t, func() {
			planner, p := scan(t, o)
			sample.Must(t, planner.Save())
			wantConcepts(t, p, "-a b;$(c).out [language=de] [language=fr] [language=ja]")
			if got := contents(t, p, 0); !slices.Equal(got, []string{"de:x", "fr:x", "by hand"}) {
				t.Errorf("got %q", got)
			}
		})
		if got != step.want {
			t.Errorf("after %v it ran for %q, want %q", step.edit, got, step.want)
		}
	}
}

func TestADamagedResultIsMadeAgain(t *testing.T) {
	o := Options{Source: sample.Tree(t, commandTree), State: t.TempDir()}
	rendered(t, func() {
		_, p := scan(t, o)
		sample.Must(t, os.WriteFile(p.Sources[p.Index.Concepts[0].Variants[0].SHA256], []byte("rot"), 0o666))
	})
	if got := rendered(t, func() { scan(t, o) }); got != "de" {
		t.Errorf("it ran for %q", got)
	}
}

func TestCommittedFilesSpareOthersTheTool(t *testing.T) {
	dir := sample.Tree(t, commandTree)
	sample.Write(t, dir, sample.Files{"gen/README": "ours", "gen/old.de.gen-0123456789abcdef.out": "stale"})
	rendered(t, func() {
		planner, _ := scan(t, Options{Source: dir})
		_, err := planner.WriteGenerated()
		sample.Must(t, err)
	})
	if got := sample.Read(t, filepath.Join(dir, "gen")); len(got) != 3 || got["README"] != "ours" {
		t.Errorf("the folder holds %v", got)
	}
	t.Setenv("PATH", "")
	clone := sample.Tree(t, sample.Read(t, dir))
	_, p := scan(t, Options{Source: clone})
	wantConcepts(t, p, "-a b;$(c).out [language=de] [language=fr] [language=ja]")

	sample.Write(t, clone, sample.Files{"words/de": "2"})
	_, p = scan(t, Options{Source: clone})
	sample.WantError(t, p.Problems.Err(), "render is not installed")
}

func TestAFailingCommandIsAProblemOfItsFile(t *testing.T) {
	rendered(t, func() {
		p := planOf(t, sample.Files{"satchel.toml": "\n[[generate]]\nfiles = '*'\ncommand = ['render', 'L', '{input}']", "a": "bad", "b": "good"})
		sample.WantError(t, p.Problems.Err(), "a: [[generate]] at satchel.toml:2: render failed: exit status 3\n\tcannot render this")
		if got := contents(t, p, 0); !slices.Equal(got, []string{"L:good"}) {
			t.Errorf("what the command printed for b became %q", got)
		}
	})
}

func TestACommandThatCannotMeanWhatItSaysIsAProblem(t *testing.T) {
	for command, want := range map[string]string{
		"['render', 'L', '{input}', '{dest}']": "printed nothing, and no argument has {output}",
		"['render', '{lang}', '{input}']":      "this file has no language",
	} {
		rendered(t, func() {
			p := planOf(t, sample.Files{"satchel.toml": "[[generate]]\nfiles = 'a'\ncommand = " + command, "a": "good"})
			sample.WantError(t, p.Problems.Err(), want)
		})
	}
}

func TestWhatAKilledBuildLeftHalfMadeIsSweptLater(t *testing.T) {
	killed, running := "generated/a/"+atomicfile.TempPrefix+"1", "generated/a/"+atomicfile.TempPrefix+"2"
	o := Options{Source: sample.Tree(t, sample.Files{"a": ""}), State: sample.Tree(t, sample.Files{killed + "/output": "", running + "/output": ""})}
	sample.Must(t, os.Chtimes(filepath.Join(o.State, killed), time.Time{}, time.Now().Add(-24*time.Hour)))
	planner, _ := scan(t, o)
	sample.Must(t, planner.Save())
	left, err := filepath.Glob(filepath.Join(o.State, "generated", "a", "*"))
	if err != nil || !slices.Equal(left, []string{filepath.Join(o.State, running)}) {
		t.Errorf("left are %v, %v", left, err)
	}
}

func TestASavedSourceOrScriptRunsItsCommandAgain(t *testing.T) {
	dir := sample.Tree(t, sample.Files{
		"satchel.toml": "exclude = 'tool'\ngenerate = [{ files = 'a', command = ['render', 'A', '{input}'] }, { files = 'b', command = ['render', 'B', './tool'] }]",
		"a":            "1", "b": "", "tool": "1",
	})
	rendered(t, func() {
		planner, _ := scan(t, Options{Source: dir})
		sample.Write(t, dir, sample.Files{"a": "2"})
		if edits, ok := planner.Edits(t.Context(), "a"); !ok || edits[0].New.SHA256 != release.Sum([]byte("A:2")) {
			t.Errorf("got %+v, %t", edits, ok)
		}
		sample.Write(t, dir, sample.Files{"tool": "2"})
		if _, ok := planner.Edits(t.Context(), "tool"); ok {
			t.Error("saving the script changed nothing")
		}
		p, err := planner.Update(t.Context(), "tool")
		if err != nil || contents(t, p, 1)[0] != "B:2" {
			t.Errorf("got %q, %v", contents(t, p, 1), err)
		}
	})
}

func TestAResultIsNotKeptIfItsSourceChangedMeanwhile(t *testing.T) {
	dir := sample.Tree(t, sample.Files{"satchel.toml": "generate = [{ files = 'a', command = ['render', 'A', '{input}'] }]", "a": "0", "b": ""})
	rendered(t, func() {
		planner, _ := scan(t, Options{Source: dir})
		sample.Write(t, dir, sample.Files{"a": "1"})
		sample.Must(t, planner.rescan(t.Context(), []string{"a"}))
		sample.Write(t, dir, sample.Files{"a": "2"})
		p, err := planner.Update(t.Context(), "b")
		sample.Must(t, err)
		sample.WantError(t, p.Problems.Err(), "changed while it was being read")
		sample.Write(t, dir, sample.Files{"a": "1"})
		if p, err = planner.Update(t.Context(), "a"); err != nil || contents(t, p, 0)[0] != "A:1" {
			t.Errorf("got %q, %v", contents(t, p, 0), err)
		}
	})
}
