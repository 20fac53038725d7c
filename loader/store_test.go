package loader_test

import (
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

// A taggedStore is a wrapper that cannot be compared.
type taggedStore struct {
	cache.Store
	tags []string
}

func TestTwoWrappersOfAStoreAreOneCache(t *testing.T) {
	w, store := newWorld(t), cache.NewMemory()
	w.publish(files{"a.txt": []byte("in use")})
	w.config.CacheDir, w.config.Store = "", taggedStore{store, []string{"first"}}
	reader := w.open()
	file, err := reader.Open(t.Context(), "a.txt")
	w.must(err)
	defer file.Close()
	w.config.Store = taggedStore{store, []string{"second"}}
	_, err = w.open().Clear(t.Context())
	w.must(err)
	if !w.cached(reader, loader.Concepts("a.txt")) {
		t.Error("one loader has deleted what the other has open")
	}
}
