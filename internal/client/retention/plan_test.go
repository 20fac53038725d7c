package retention

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel/satchel/cache"
)

// In these tests an object is a letter. Those in a store are listed oldest first.
func object(letter rune) cache.Digest { return cache.Digest{byte(letter)} }

func objects(letters string) (all []cache.Digest) {
	for _, letter := range letters {
		all = append(all, object(letter))
	}
	return all
}

func lettersOf(digests []cache.Digest) (letters string) {
	for _, d := range digests {
		letters += string(d[0])
	}
	return letters
}

type store struct {
	has, kept, spare, held, drafts string
	notes                          []note
	urls                           map[rune]ID
}

func (s store) inventory() *inventory {
	among := func(letters string, d cache.Digest) bool { return strings.IndexByte(letters, d[0]) >= 0 }
	inv := &inventory{notes: s.notes, isHeld: func(d cache.Digest) bool { return among(s.held, d) }}
	for i, d := range objects(s.has) {
		inv.objects = append(inv.objects, cache.Entry{Digest: d, Size: 1, Used: time.Unix(0, int64(i))})
	}
	for _, d := range objects(s.drafts) {
		inv.drafts = append(inv.drafts, cache.DraftEntry{Key: ByDigest(d).DraftKey(Compressed), Size: 1})
	}
	inv.stat = func(d cache.Digest) (cache.Entry, bool) {
		if i := strings.IndexByte(s.has, d[0]); i >= 0 {
			return inv.objects[i], true
		}
		return cache.Entry{}, false
	}
	inv.pinOf = func(d cache.Digest) PinKind {
		if among(s.kept, d) {
			return KeptPin
		} else if among(s.spare, d) {
			return SparePin
		}
		return Unpinned
	}
	inv.urlsOf = func(d cache.Digest) []ID {
		if id, ok := s.urls[rune(d[0])]; ok {
			return []ID{id}
		}
		return nil
	}
	return inv
}

func (s store) garbage(named ...Named) (objects, drafts string) {
	inv := s.inventory()
	wanted := inv.wanted(slices.Values(named))
	g := inv.garbage(func(id ID) bool { return wanted[id] })
	for _, d := range g.drafts {
		drafts += string(d.Key[0])
	}
	return lettersOf(g.digests()), drafts
}

func name(letter rune, sources string) Named {
	return Named{ID: ByDigest(object(letter)), Sources: objects(sources)}
}

func tie(kind noteKind, owner, attached rune) note {
	return note{kind: kind, owner: object(owner), object: object(attached)}
}

func version(owner, table rune) note {
	return note{kind: versionNote, scope: conceptKey("film"), owner: object(owner), object: object(table)}
}

func TestWhatIsGarbage(t *testing.T) {
	film := []Named{{ID: ByDigest(object('z')), Concept: "film", Table: object('Z')}}
	for title, c := range map[string]struct {
		store           store
		named           []Named
		objects, drafts string
	}{
		"what nothing protects":                   {store{has: "abcde", kept: "b", spare: "c", held: "d"}, []Named{name('a', "")}, "e", ""},
		"not what a named URL gave":               {store{has: "ab", urls: map[rune]ID{'a': ByURL("a"), 'b': ByURL("b")}}, []Named{{ID: ByURL("a")}}, "b", ""},
		"all but the newest source of a patch":    {store{has: "abc"}, []Named{name('z', "yba")}, "ac", ""},
		"that too once the new version is there":  {store{has: "abz"}, []Named{name('z', "ba")}, "ab", ""},
		"all but the newest version with chunks":  {store{has: "aAbBZ", notes: []note{version('a', 'A'), version('b', 'B')}}, film, "aA", ""},
		"not a whole version for a newer part":    {store{has: "aApqB", notes: []note{version('a', 'A'), version('b', 'B'), version('c', 'C'), tie(partNote, 'c', 'p'), tie(partNote, 'b', 'q')}}, film, "p", ""},
		"not an earlier version's draft":          {store{has: "A", drafts: "ab", notes: []note{version('a', 'A')}}, film, "", "b"},
		"a draft whose object has come":           {store{has: "a", drafts: "ab"}, []Named{name('a', ""), name('b', "")}, "", "a"},
		"the parts of an object that is whole":    {store{has: "apq", held: "b", notes: []note{tie(partNote, 'a', 'p'), tie(partNote, 'b', 'q')}}, []Named{name('a', "")}, "p", ""},
		"not a part that is also a named object":  {store{has: "p", notes: []note{tie(partNote, 'a', 'p')}}, []Named{name('p', "")}, "", ""},
		"what was derived from an unnamed source": {store{has: "de", notes: []note{tie(derivedNote, 'a', 'd'), tie(derivedNote, 'b', 'e')}}, []Named{name('a', "")}, "e", ""},
	} {
		if objects, drafts := c.store.garbage(c.named...); objects != c.objects || drafts != c.drafts {
			t.Errorf("%s: the objects %q and the drafts %q, want %q and %q", title, objects, drafts, c.objects, c.drafts)
		}
	}
}

func TestTheOrderOfEviction(t *testing.T) {
	ahead := func(letter rune, at int64) note { return note{aheadNote, "", object(letter), object(letter), at} }
	queues, tables := store{has: "sabcdkhT", kept: "k", spare: "s", held: "h", notes: []note{
		ahead('b', 1), ahead('c', 3), tie(derivedNote, 'a', 'd'), version('a', 'T'),
	}}.inventory().victims()
	var got []string
	for _, queue := range queues {
		got = append(got, lettersOf(deletion{objects: queue}.digests()))
	}
	if !slices.Equal(got, []string{"d", "c", "ab", "s"}) || !maps.Equal(tables, map[cache.Digest]cache.Digest{object('a'): object('T')}) {
		t.Errorf("the queues are %q, and the tables %v", got, tables)
	}
}

func TestAPlanSparesWhatIsNeededAndLeavesNothingForTheNext(t *testing.T) {
	letter := rapid.RuneFrom([]rune("abcdefghijkl"))
	letters := rapid.Custom(func(t *rapid.T) string { return string(rapid.SliceOfDistinct(letter, rapid.ID).Draw(t, "letters")) })
	rapid.Check(t, func(t *rapid.T) {
		s := store{has: letters.Draw(t, "has"), kept: letters.Draw(t, "kept"), held: letters.Draw(t, "held")}
		for _, attached := range "PQRS"[:rapid.IntRange(0, 4).Draw(t, "notes")] {
			kind := rapid.SampledFrom([]noteKind{partNote, versionNote, derivedNote}).Draw(t, "kind")
			s.has, s.notes = s.has+string(attached), append(s.notes, tie(kind, letter.Draw(t, "owner"), attached))
		}
		var named []Named
		needed := s.kept + s.held
		for _, l := range letters.Draw(t, "named") {
			named, needed = append(named, name(l, letters.Draw(t, "sources"))), needed+string(l)
		}
		gone, _ := s.garbage(named...)
		if strings.ContainsAny(gone, needed) {
			t.Fatalf("%q go, and %q are needed", gone, needed)
		}
		queues, _ := s.inventory().victims()
		if slices.ContainsFunc(slices.Concat(queues[:]...), func(v cache.Entry) bool { return strings.ContainsRune(s.kept+s.held, rune(v.Digest[0])) }) {
			t.Fatalf("a quota may evict %v", queues)
		}
		before, missing, extra := s.has, 0, 0
		s.has = string(slices.DeleteFunc([]rune(s.has), func(l rune) bool { return strings.ContainsRune(gone, l) }))
		for _, n := range named {
			if sources := lettersOf(n.Sources); !strings.ContainsRune(before, rune(n.ID.Key[0])) && strings.ContainsAny(before, sources) {
				if missing++; !strings.ContainsAny(s.has, sources) {
					t.Fatalf("nothing is left of %q to patch from", sources)
				}
			}
		}
		for _, l := range s.has {
			if !strings.ContainsRune(needed+"PQRS", l) {
				extra++
			}
		}
		if again, _ := s.garbage(named...); again != "" || extra > missing {
			t.Fatalf("%q stay for %d updates, and a second plan deletes %q", s.has, missing, again)
		}
	})
}
