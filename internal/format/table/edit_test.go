package table

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
)

func TestEditsReplaceObjectsAndNothingElse(t *testing.T) {
	old := release.Object{SHA256: release.Sum(nil), Size: 9, Zstd: release.Encoded{Size: 5}}
	source := &Source{Rules: Rules{Kind: Built}}
	var edits []release.Edit
	for i := range 5000 { // enough for some variants to lie across two pages
		name := fmt.Sprintf("concept%04d", i)
		source.Concepts = append(source.Concepts, SourceConcept{Name: name, Variants: []SourceVariant{{Object: old}, {Selector: 1, Object: old}}})
		edits = append(edits, release.Edit{Concept: name, Variant: 1, SHA256: release.Sum([]byte(name)), Size: int64(i)})
	}
	original, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	view, err := Edited(original.Bytes(), edits)
	if err != nil {
		t.Fatal(err)
	}
	edited, err := Open(view, int64(len(original.Bytes())))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range edits {
		c, _ := edited.Find(e.Concept)
		first, _ := edited.Delivery(c.Variants().At(0))
		second, _ := edited.Delivery(c.Variants().At(1))
		if first.File() != old.File() || second.File() != (release.Object{SHA256: e.SHA256, Size: e.Size}).File() || c.Variants().At(1).Selector() != 1 {
			t.Fatalf("%s has %+v and %+v", e.Concept, first, second)
		}
	}
	for _, bad := range []release.Edit{{Concept: "other"}, {Concept: "concept0000", Variant: 2}, {Concept: "concept0000", Variant: -1}, {Concept: "concept0000", Size: -1}} {
		if _, err := Edited(original.Bytes(), []release.Edit{bad}); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}
