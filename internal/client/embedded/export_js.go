package embedded

import (
	"io"

	"github.com/satchel/satchel/cache"
)

// export gives content a blob URL, by way of a store that holds nothing but memory, and so needs no Close.
func export(content io.Reader) (url string, remove func() error, _ error) {
	store := cache.NewMemory()
	draft, err := store.Draft(cache.Key{}, -1)
	if err != nil {
		return "", nil, err
	}
	if _, err := io.Copy(draft, content); err != nil {
		return "", nil, err
	}
	digest, err := draft.Commit(cache.Digest{})
	if err != nil {
		return "", nil, err
	}
	o, err := store.Open(digest)
	if err != nil {
		return "", nil, err
	}
	url, err = o.Path()
	return url, o.Close, err
}
