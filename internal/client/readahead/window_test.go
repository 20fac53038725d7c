package readahead

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func neighbours(sorted []string, concept, reach string) (all []string) {
	from := func(name string) iter.Seq[string] {
		i, _ := slices.BinarySearch(sorted, name)
		return slices.Values(sorted[i:])
	}
	visitNeighbours(from, concept, reach, func(name string) bool {
		all = append(all, name)
		return true
	})
	return all
}

func TestNeighboursComeNearestFirst(t *testing.T) {
	names := strings.Fields("a b/a b/b/a b/b/b b/b/c b/b0 b/c/a c/a")
	for reach, want := range map[string]string{
		"b/b/": "b/b/c b/b/a",
		"b/":   "b/b/c b/b/a b/b0 b/c/a b/a",
		"":     "b/b/c b/b/a b/b0 b/c/a b/a c/a a",
	} {
		if got := strings.Join(neighbours(names, "b/b/b", reach), " "); got != want {
			t.Errorf("within %q: got %q, want %q", reach, got, want)
		}
	}
}

func TestEveryConceptWithinReachIsANeighbourOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := slices.Sorted(maps.Keys(rapid.MapOfN(rapid.StringMatching(`[a.0]{1,2}(/[a.0]{1,2}){0,2}`), rapid.Just(true), 1, 30).Draw(t, "names")))
		var w window
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "reads") {
			w.noteRead(name, 1)
		}
		want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == w.last || !strings.HasPrefix(name, w.reach) })
		if got := neighbours(names, w.last, w.reach); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Fatalf("from %q within %q: got %q, want %q", w.last, w.reach, got, want)
		}
	})
}

func TestTheWindowOpensSlowlyAndThenGrowsWithEachMiss(t *testing.T) {
	var w window
	want := map[int]int64{2: 0, 3: 512 << 10, 5: 1536 << 10, 10: 1536 << 10, 11: 2560 << 10, 100: maxWindow}
	for misses := 1; misses <= 100; misses++ {
		w.noteRead("a", 1000)
		w.noteMiss(1000)
		if size, ok := want[misses]; ok && w.size != size {
			t.Errorf("after %d misses: got %d, want %d", misses, w.size, size)
		}
	}
}

func TestTheFlightSettlesNearTwiceWhatTheLinkCarries(t *testing.T) {
	for _, perTrip := range []int64{6_000, 125_000, 625_000, 6_000_000} {
		var w window
		w.noteRead("a", 1)
		for range 12 {
			w.noteLink(min(w.flight, perTrip))
		}
		if want := max(2*perTrip, minFlight); w.flight != want {
			t.Errorf("at %d bytes a round trip: got %d, want %d", perTrip, w.flight, want)
		}
	}
}

func TestALargeFileSuitsOnlyBesideItsLikeOnAFastLink(t *testing.T) {
	var w window
	w.noteRead("music/a", 1<<20)
	slow := w.suits("music/b", 1<<20)
	w.noteLink(1 << 20)
	if slow || !w.suits("music/b", 1<<20) || w.suits("music/long", 5<<20) || w.suits("video/a", 1<<20) || !w.suits("video/a.txt", 1000) {
		t.Errorf("wrong choices by %+v", w)
	}
}
