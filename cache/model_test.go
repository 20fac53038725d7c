//go:build !js

package cache

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// outcome reduces a result to what two stores must agree on.
func outcome[T any](value T, err error) string {
	for _, kind := range []error{ErrCorrupt, ErrMissing, ErrInUse} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	return fmt.Sprint(value, err)
}

// summary describes everything in a store, objects in their order of use.
func summary(s Store) string {
	entries, listErr := s.List()
	slices.SortFunc(entries, func(a, b Entry) int { return a.Used.Compare(b.Used) })
	var text string
	for _, e := range entries {
		text += fmt.Sprintf("%.8s:%d ", e.Digest, e.Size)
	}
	drafts, draftErr := s.ListDrafts()
	slices.SortFunc(drafts, func(a, b DraftEntry) int { return cmp.Compare(a.Key[0], b.Key[0]) })
	return outcome(fmt.Sprint(text, drafts, outcome(s.ListRecords(""))), errors.Join(listErr, draftErr))
}

func TestTheDiskStoreBehavesLikeTheMemoryStore(t *testing.T) {
	check(t, flag.Set("rapid.checks", strconv.Itoa(rounds(30))))
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		check(t, seed.Value.Set("1"))
	}
	base := t.TempDir()
	sizes := rapid.SampledFrom([]int{0, 1, 160, 161, 5000, 65535, 65536, 65537, 140_000})
	names := rapid.SampledFrom([]string{"", "a", "ab", "b"})
	rapid.Check(t, func(t *rapid.T) {
		ok := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		dir, err := os.MkdirTemp(base, "")
		ok(err)
		s, err := Open(dir)
		ok(err)
		defer func() { _ = s.Close() }()
		model := NewMemory()
		both := func(f func(Store) string) {
			if got, want := f(s), f(model); got != want {
				t.Fatalf("disk:   %s\nmemory: %s", got, want)
			}
		}
		data := func(t *rapid.T) []byte { return content(rapid.IntRange(0, 1).Draw(t, "seed"), sizes.Draw(t, "size")) }
		hashed := func(b []byte, err error) string { return outcome(digestOf(b), err) }
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { both(summary) },
			"put": func(t *rapid.T) {
				b := data(t)
				both(func(s Store) string { return outcome(0, put(s, b)) })
			},
			"get": func(t *rapid.T) {
				d := digestOf(data(t))
				both(func(s Store) string { return hashed(get(s, d)) })
			},
			"delete": func(t *rapid.T) {
				a, b := digestOf(data(t)), digestOf(data(t))
				both(func(s Store) string { return outcome(0, s.Delete(a, b)) })
			},
			"set record": func(t *rapid.T) {
				name, b := names.Draw(t, "name"), data(t)
				both(func(s Store) string { return outcome(0, s.SetRecord(name, b)) })
			},
			"get record": func(t *rapid.T) {
				name := names.Draw(t, "name")
				both(func(s Store) string { return hashed(s.Record(name)) + outcome(s.ListRecords(name)) })
			},
			"draft": func(t *rapid.T) {
				key, b, note := Key{rapid.ByteMax(1).Draw(t, "key")}, data(t), names.Draw(t, "note")
				expected, ending := sizes.Draw(t, "expected")-1, rapid.IntRange(0, 4).Draw(t, "ending")
				both(func(s Store) string {
					d, err := s.Draft(key, int64(expected))
					ok(err)
					text := fmt.Sprint(d.Size(), d.Note())
					if note == "a" || note == "b" {
						ok(d.Reset(note))
					}
					text += outcome(d.Write(b))
					switch ending {
					case 0, 1:
						text += outcome(d.Commit(Digest{byte(ending)}))
					case 2:
						ok(d.Discard())
					}
					return outcome(text, d.Close())
				})
			},
			"sync":    func(*rapid.T) { ok(s.Sync()) },
			"compact": func(*rapid.T) { ok(s.(*disk).catalog.Rewrite()) },
			"reopen": func(*rapid.T) {
				ok(s.Close())
				s, err = Open(dir)
				ok(err)
			},
		})
	})
}
