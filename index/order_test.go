package index

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/format/table"
)

func TestConceptsAreOrderedBytewise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	concepts := make([]table.SourceConcept, 5000)
	want := make([]uint32, len(concepts))
	for i := range concepts {
		// Each name goes on from a part of an earlier one, so they share starts of every length.
		start := concepts[random.IntN(i+1)].Name
		concepts[i].Name = start[:len(start)-random.IntN(min(len(start), 1)+1)] + []string{"", "a", "\x00", "é", "b/c/d/e"}[random.IntN(5)]
		want[i] = uint32(i)
	}
	slices.SortStableFunc(want, func(a, b uint32) int { return cmp.Compare(concepts[a].Name, concepts[b].Name) })
	if !slices.Equal(byName(concepts), want) {
		t.Error("the order differs from that of a plain sort")
	}
}
