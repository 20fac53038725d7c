//go:build !js

package cache

import (
	"errors"
	"io"
	"math"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/blocksum"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// A fileObject is an open, large object.
type fileObject struct {
	files            *objectFiles
	digest           Digest
	name             string
	size             int64
	content, sidecar diskfs.File
	reader           *blocksum.Reader

	mu     sync.RWMutex // keeps a read of a closed file from passing for damage
	closed bool

	mark   sync.Once // of the object as in use, by Path
	unmark func()
}

func (o *fileObject) Size() int64 { return o.size }

func (o *fileObject) ReadAt(p []byte, off int64) (int, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if o.closed {
		return 0, ErrClosed
	}
	n, err := o.reader.ReadAt(p, off)
	if errors.Is(err, blocksum.ErrDamaged) {
		err = o.files.drop(o, err)
	}
	return n, err
}

// readAll reads the whole content from r into dst, or nowhere if dst is nil.
func (o *fileObject) readAll(dst []byte, r io.ReaderAt) error {
	var scratch []byte
	if dst == nil {
		scratch = make([]byte, pace.Slice)
	}
	for off := int64(0); off < o.size; off += pace.Slice {
		slice := scratch
		if dst != nil {
			slice = dst[off:]
		}
		if off > 0 {
			pace.Yield()
		}
		if _, err := r.ReadAt(slice[:min(pace.Slice, o.size-off)], off); err != nil {
			return err
		}
	}
	return nil
}

func (o *fileObject) Bytes() ([]byte, error) {
	if o.size > math.MaxInt32 && math.MaxInt == math.MaxInt32 {
		return nil, errors.New("the object is too large for this system's memory: read it in parts")
	}
	data := make([]byte, o.size)
	if err := o.readAll(data, o); err != nil {
		return nil, err
	}
	return data, nil
}

func (o *fileObject) Path() (string, error) {
	if err := o.readAll(nil, o); err != nil {
		return "", err
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	if o.closed {
		return "", ErrClosed
	}
	// An open file can be read after another process has deleted it, but its name cannot.
	o.mark.Do(func() { o.unmark = o.files.folder.peers.Use([][32]byte{o.digest}) })
	if !diskfs.Names(o.name, o.content) {
		if err := o.checkReplacement(); err != nil {
			return "", err
		}
	} else if info, err := o.content.Stat(); err != nil || info.Size() != o.size {
		return "", o.files.drop(o, errors.New("its file has the wrong size"))
	}
	return o.name, nil
}

// checkReplacement checks the file that has taken the open one's name.
func (o *fileObject) checkReplacement() error {
	o.files.mu.Lock()
	defer o.files.mu.Unlock()
	if o.files.intact(o.digest) {
		return nil
	}
	return o.files.dropLocked(o.digest, errors.New("its file was deleted or replaced"))
}

func (o *fileObject) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.closed = true
		o.closeFiles()
		o.files.release(o.digest)
		if o.unmark != nil {
			o.unmark()
		}
	}
	return nil
}

func (o *fileObject) closeFiles() { closeAll(o.content, o.sidecar) }

func closeAll(files ...diskfs.File) {
	for _, f := range files {
		if f != nil {
			_ = f.Close()
		}
	}
}
