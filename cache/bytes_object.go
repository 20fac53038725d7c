package cache

import (
	"bytes"
	"sync"
)

// An exporter gives bytes a location, which lasts until release is called.
type exporter func(data []byte) (location string, release func(), err error)

// A bytesObject is an open object whose checked content is in memory.
type bytesObject struct {
	size   int64
	export exporter

	mu       sync.RWMutex // guards the fields below
	closed   bool
	data     []byte
	location string
	release  func()
}

func (o *bytesObject) Size() int64 { return o.size }

func (o *bytesObject) ReadAt(p []byte, off int64) (int, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if o.closed {
		return 0, ErrClosed
	}
	return readBytesAt(o.data, p, off)
}

func (o *bytesObject) Bytes() ([]byte, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if o.closed {
		return nil, ErrClosed
	}
	return append([]byte{}, o.data...), nil
}

func (o *bytesObject) Path() (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return "", ErrClosed
	}
	var err error
	if o.release == nil {
		o.location, o.release, err = o.export(o.data)
	}
	return o.location, err
}

func (o *bytesObject) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil
	}
	o.closed, o.data = true, nil
	if o.release != nil {
		o.release()
	}
	return nil
}

func readBytesAt(data, p []byte, off int64) (int, error) { return bytes.NewReader(data).ReadAt(p, off) }
