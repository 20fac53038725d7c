package cachetest

import (
	"crypto/sha256"
	"slices"

	"github.com/satchel/satchel/cache"
)

var key = cache.Key{7}

var draftChecks = []check{
	{"ADraftOfUnknownOrWrongSizeAndNoDigestCommits", func(s *suite) {
		for _, size := range sizes {
			for i, expected := range []int{-1, 5, large} {
				data := content(byte(i), size)
				d := s.draft(key, expected, nil)
				for piece := range slices.Chunk(data, 30_011) {
					must(d.Write(piece))(s)
				}
				if got := must(d.Commit(cache.Digest{}))(s); got != sha256.Sum256(data) {
					s.Errorf("Commit of %d bytes returned %s", size, got)
				}
				s.holds(data)
			}
		}
		s.hasDrafts()
	}},
	{"TheWrongDigestDiscardsTheDraft", func(s *suite) {
		for _, size := range []int{0, small, large} {
			data := content(1, size)
			s.is("Commit", errorOf(s.draft(key, size, data).Commit(cache.Digest{1})), cache.ErrCorrupt)
			s.lacks(cache.Digest{1})
			s.lacks(sha256.Sum256(data))
			s.hasDrafts()
		}
	}},
	{"ADraftReadsBackWhileItGrows", func(s *suite) {
		data := content(1, large)
		d := s.draft(key, -1, nil)
		for _, end := range []int{0, small, 70_000, 70_001, large} {
			must(d.Write(data[d.Size():end]))(s)
			s.readsAt(d, data[:end])
		}
	}},
	{"AClosedDraftResumesWithItsNote", func(s *suite) { s.resumes(func() {}) }},
	{"ResetEmptiesADraft", func(s *suite) {
		for _, size := range []int{small, large} {
			d := s.draft(key, size, content(1, size))
			s.ok(d.Close())
			d = s.draft(key, size, nil)
			s.ok(d.Reset("second"))
			if d.Size() != 0 || d.Note() != "second" {
				s.Errorf("after Reset: size %d, note %q", d.Size(), d.Note())
			}
			must(d.Write([]byte("new")))(s)
			must(d.Commit(sha256.Sum256([]byte("new"))))(s)
			s.holds([]byte("new"))
		}
	}},
	{"AnEmptyDraftIsNotKept", func(s *suite) {
		s.ok(s.draft(key, large, content(1, large)).Close())
		d := s.draft(key, large, nil)
		s.ok(d.Reset("note"))
		s.ok(d.Close())
		s.hasDrafts()
		d = s.draft(key, large, nil)
		if d.Size() != 0 || d.Note() != "" {
			s.Errorf("size %d, note %q", d.Size(), d.Note())
		}
	}},
	{"AKeyHasOneWriter", func(s *suite) {
		first := s.draft(key, small, []byte("a"))
		s.is("Draft", errorOf(s.store.Draft(key, small)), cache.ErrInUse)
		s.ok(first.Discard())
		s.draft(key, small, nil)
		s.ok(first.Close()) // must not free the key again
		s.is("Draft", errorOf(s.store.Draft(key, small)), cache.ErrInUse)
	}},
	{"AnEndedDraftDoesNothing", func(s *suite) {
		for _, size := range []int{small, large} {
			data := content(1, size)
			d := s.draft(key, size, data)
			s.ok(d.Close())
			s.ok(d.Discard())
			s.is("Write", errorOf(d.Write(data)), cache.ErrClosed)
			s.is("Reset", d.Reset(""), cache.ErrClosed)
			s.is("Commit", errorOf(d.Commit(cache.Digest{})), cache.ErrClosed)
			d = s.draft(key, size, nil)
			must(d.Commit(sha256.Sum256(data)))(s)
			s.ok(d.Discard())
			s.ok(d.Close())
			s.holds(data)
			s.hasDrafts()
		}
	}},
	{"DeleteDraftsSparesOpenOnes", func(s *suite) {
		other := cache.Key{8}
		s.ok(s.draft(other, small, []byte("a")).Close())
		open := s.draft(key, -1, content(1, large))
		s.ok(s.store.DeleteDrafts(key, other, cache.Key{9}))
		s.ok(open.Close())
		s.hasDrafts(cache.DraftEntry{Key: key, Size: large})
		s.ok(s.draft(key, -1, nil).Discard())
		s.hasDrafts()
	}},
}

func (s *suite) hasDrafts(want ...cache.DraftEntry) {
	s.Helper()
	if got := must(s.store.ListDrafts())(s); !slices.Equal(got, want) {
		s.Errorf("ListDrafts = %v, want %v", got, want)
	}
}

// resumes writes one object in several sittings, calling between after each.
func (s *suite) resumes(between func()) {
	const note = `W/"étag"` + "\x00\n"
	data := content(1, large)
	d := s.draft(key, -1, nil)
	s.ok(d.Reset(note))
	for _, end := range []int{1, small, 64 << 10, 100_000, large} {
		must(d.Write(data[d.Size():end]))(s)
		s.ok(d.Close())
		between()
		s.hasDrafts(cache.DraftEntry{Key: key, Size: int64(end)})
		d = s.draft(key, -1, nil)
		if d.Size() != int64(end) || d.Note() != note {
			s.Fatalf("resumed with size %d and note %q, want %d and %q", d.Size(), d.Note(), end, note)
		}
	}
	must(d.Commit(sha256.Sum256(data)))(s)
	between()
	s.holds(data)
	s.hasDrafts()
}
