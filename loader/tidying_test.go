package loader_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

// A tidiedStore plays another process, whose deletions show at the next Sync and which reads the marks.
type tidiedStore struct {
	cache.Store
	atSync atomic.Pointer[func()]

	mu    sync.Mutex
	marks []cache.Digest
}

func (s *tidiedStore) Sync() error {
	if f := s.atSync.Load(); f != nil {
		(*f)()
	}
	return s.Store.Sync()
}

func (s *tidiedStore) MarkInUse(digests []cache.Digest) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marks = append(s.marks, digests...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, d := range digests {
			i := slices.Index(s.marks, d)
			s.marks = slices.Delete(s.marks, i, i+1)
		}
	}
}

func (s *tidiedStore) isMarked(d cache.Digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.marks, d)
}

// The other process began to delete before this one had marked anything.
func TestKeepOutlastsAnotherProcessThatForgetsAURL(t *testing.T) {
	for _, lost := range []string{"a/1", "a/2"} { // they have one content
		w, store := newWorld(t), &tidiedStore{Store: cache.NewMemory()}
		w.config.Store, w.config.CacheDir = store, ""
		w.Put("a/1", []byte("one"))
		w.Put("a/2", []byte("one"))
		w.setIndex(`[{"concept": "a/1", "concrete-asset": "a/1"}, {"concept": "a/2", "concrete-asset": "a/2"}]`)
		l := w.open()
		w.must(l.Prefetch(loader.Concepts(lost)).Wait(w.ctx))
		alias, err := store.ListRecords("v1/url/")
		w.must(err)
		w.must(l.Prefetch(loader.Concepts("a/1", "a/2")).Wait(w.ctx))
		store.atSync.Store(new(sync.OnceFunc(func() { is(t, store.SetRecord(alias[0], nil), nil) })))

		w.must(l.Keep(loader.Concepts("a/1", "a/2")).Wait(w.ctx))
		w.must(l.Close())
		w.config.Offline = true
		w.want(w.start(), lost, []byte("one"))
	}
}

func TestWhatKeepHadToDownloadAgainIsMarkedAsInUse(t *testing.T) {
	w, store := newWorld(t), &tidiedStore{Store: cache.NewMemory()}
	w.config.Store, w.config.CacheDir = store, ""
	w.Put("a", []byte("one"))
	w.setIndex(`[{"concept": "a", "concrete-asset": "a"}]`)
	l := w.open()
	store.atSync.Store(new(func() {
		if _, err := store.Stat(sumOf("one")); err == nil && store.atSync.Swap(nil) != nil {
			w.Put("a", []byte("two"))
			is(t, store.Delete(sumOf("one")), nil)
		}
	}))
	w.must(l.Keep(loader.Concepts("a")).Wait(w.ctx))
	equal(t, "marked", store.isMarked(sumOf("two")), true)
}
