package embedded

import (
	"bytes"
	"io"
	"sync"

	"github.com/satchel/satchel/cache"
)

// Open returns a baked file in the shape of a stored object.
func (f *Files) Open(file File) (cache.Object, error) {
	opened, err := f.fsys.Open(file.Name)
	if err != nil {
		return nil, err
	}
	o := &object{file: opened, size: file.Size}
	var ok bool
	o.ReaderAt, ok = opened.(io.ReaderAt)
	if !ok { // a file in a zip, say
		data, err := io.ReadAll(opened)
		if err != nil {
			_ = opened.Close()
			return nil, err
		}
		o.ReaderAt, o.size = bytes.NewReader(data), int64(len(data))
	}
	return o, nil
}

type object struct {
	io.ReaderAt
	file io.Closer
	size int64

	mu       sync.Mutex   // guards exported
	exported cache.Object // a copy with a location, once Path has been called
}

func (o *object) Size() int64 { return o.size }

func (o *object) Bytes() ([]byte, error) {
	data := make([]byte, o.size)
	_, err := io.ReadFull(io.NewSectionReader(o, 0, o.size), data)
	return data, err
}

// Path copies the file into a temporary store, which can give it a location. The cache gets no copy.
func (o *object) Path() (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.exported == nil {
		store := cache.NewMemory() // it holds nothing but memory, so it needs no Close
		draft, err := store.Draft(cache.Key{}, o.size)
		if err != nil {
			return "", err
		}
		if _, err := io.Copy(draft, io.NewSectionReader(o, 0, o.size)); err != nil {
			return "", err
		}
		digest, err := draft.Commit(cache.Digest{})
		if err == nil {
			o.exported, err = store.Open(digest)
		}
		if err != nil {
			return "", err
		}
	}
	return o.exported.Path()
}

func (o *object) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.exported != nil {
		_ = o.exported.Close()
	}
	return o.file.Close()
}
