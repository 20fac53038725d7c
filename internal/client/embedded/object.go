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

	mu       sync.Mutex // guards the fields below
	location string     // of a temporary copy, once Path has been called
	remove   func() error
}

func (o *object) Size() int64 { return o.size }

func (o *object) Bytes() ([]byte, error) {
	data := make([]byte, o.size)
	_, err := io.ReadFull(io.NewSectionReader(o, 0, o.size), data)
	return data, err
}

// Path gives the file a location by making a temporary copy, which lasts until Close.
func (o *object) Path() (_ string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.remove == nil {
		o.location, o.remove, err = export(io.NewSectionReader(o, 0, o.size))
	}
	return o.location, err
}

func (o *object) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.remove != nil {
		_ = o.remove() // the system cleans its temporary folder too
	}
	return o.file.Close()
}
