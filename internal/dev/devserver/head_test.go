package devserver_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// serve asks the server without a network.
func (r *rig) serve(path string) []byte {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
	return w.Body.Bytes()
}

func (r *rig) head(query string) *release.Head {
	head, err := release.DecodeHead(r.serve(devserver.HeadPath + "?" + query))
	sample.Must(r.t, err)
	return head
}

// saveAndWait returns once the save is served.
func (r *rig) saveAndWait(name, content string) {
	e := r.Edition()
	r.save(name, content)
	<-e.Replaced()
}

func TestAGameThatHasAnIndexIsToldOnlyTheEdits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRigInBubble(t, sample.Files{"satchel.toml": "asset = [{ files = '{language}/*' }]", "de/a": "1", "en/a": "1", "b.json": "1", "c": "1"})
		base := r.head("").Indexes[0].Object
		wantEdits := func(want ...string) {
			t.Helper()
			head, x := r.head("base="+base.SHA256.String()), new(release.Index)
			sample.Must(t, json.Unmarshal(r.serve("/"+head.Indexes[0].File().Path), x))
			var got []string
			for _, e := range head.Edits {
				got = append(got, fmt.Sprintf("%s %d %s", e.Concept, e.Variant, r.serve("/"+release.Object{SHA256: e.SHA256}.File().Path)))
				c := x.Concepts[slices.IndexFunc(x.Concepts, func(c release.Concept) bool { return c.Name == e.Concept })]
				c.Variants[e.Variant].Object = release.Object{SHA256: e.SHA256, Size: e.Size}
			}
			if !slices.Equal(got, want) || (head.Indexes[0].SHA256 == base.SHA256) != (want != nil) {
				t.Fatalf("the head has the edits %q, want %q", got, want)
			}
			edited, err := x.Encode()
			sample.Must(t, err)
			if whole := r.head(""); whole.Edits != nil || whole.Indexes[0].SHA256 != release.Sum(edited) {
				t.Fatalf("after the edits %q, a game that names no base has another index", got)
			}
			if want == nil {
				base = head.Indexes[0].Object
			}
		}
		r.saveAndWait("en/a", "22")
		wantEdits("a 1 22")
		r.saveAndWait("b.json", "[1") // broken, so the whole index is rebuilt
		wantEdits("a 1 22")
		r.saveAndWait("b.json", "[1]")
		wantEdits("a 1 22", "b.json 0 [1]")
		r.saveAndWait("fr/a", "333")
		wantEdits()
		r.saveAndWait("c", "22")
		wantEdits("c 0 22")
	})
}

func TestABrokenFileFallsBackToItsLastEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRigInBubble(t, sample.Files{"a.json": "1"})
		r.saveAndWait("a.json", "22")
		r.saveAndWait("a.json", "[22")
		if e := r.Edition(); e.Concept("a.json").Variants[0].SHA256 != release.Sum([]byte("22")) || len(e.Problems) != 1 {
			t.Errorf("the concept is %+v, with the problems %v", e.Concept("a.json"), e.Problems)
		}
	})
}

func TestASaveOfManyFilesGivesAWholeIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := func(content string) sample.Files {
			files := sample.Files{}
			for i := range 1001 {
				files[fmt.Sprint(i)] = content
			}
			return files
		}
		r := newRigInBubble(t, files("1"))
		first, base := r.Edition(), r.head("").Indexes[0].SHA256
		sample.Write(t, r.options.Source, files("22"))
		<-first.Replaced()
		head := r.head("base=" + base.String())
		if text := string(r.serve("/" + head.Indexes[0].File().Path)); head.Edits != nil || strings.Count(text, `"size":2`) != 1001 {
			t.Errorf("the head has %d edits, and the index %.200s", len(head.Edits), text)
		}
	})
}

func TestAGameDownloadsNoIndexForASave(t *testing.T) {
	files := sample.Files{}
	for i := range 300 {
		files[fmt.Sprint("file", i)] = "1"
	}
	r := newRig(t, files)
	g := r.play(loader.Config{})
	g.shows("file0", "1")
	size, before, ids := r.head("").Indexes[0].Size, g.Stats().Bytes, map[string]bool{}
	for i := range 3 {
		r.save(fmt.Sprint("file", i), "22")
		g.shows(fmt.Sprint("file", i), "22")
		info, _ := g.Index()
		ids[info.ID] = true
	}
	g.shows("file0", "22")
	g.shows("file3", "1")
	if got := g.Stats().Bytes - before; got >= size || len(ids) != 3 {
		t.Errorf("three saves cost %d bytes and gave %d IDs, with an index of %d bytes", got, len(ids), size)
	}
}
