package cache

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/webdb"
)

// readAhead is how many pieces a long read keeps on their way.
const readAhead = 4

// A pieceRun is content in the database.
type pieceRun struct {
	id   webdb.ID
	size int64
}

func (c pieceRun) pieces() int64 { return (c.size + webdb.PieceSize - 1) / webdb.PieceSize }

func (c pieceRun) pieceSize(n int64) int64 { return min(webdb.PieceSize, c.size-n*webdb.PieceSize) }

// scan checks each piece in turn, and passes it to use in a slice that it reuses.
func (c pieceRun) scan(db *webdb.DB, use func(piece []byte)) error {
	buf := make([]byte, c.pieceSize(0))
	var reads []*webdb.Read
	for n := range c.pieces() {
		for next := n + int64(len(reads)); next < min(n+readAhead, c.pieces()); next++ {
			reads = append(reads, db.Read(c.id, next))
		}
		piece := buf[:c.pieceSize(n)]
		if err := reads[0].Into(piece); err != nil {
			return err
		}
		reads = reads[1:]
		use(piece)
		pace.Yield()
	}
	return nil
}

// A pieceReader reads content at random. It keeps the last piece, so that small
// reads stay cheap, and sends for the next one when reads go forward.
type pieceReader struct {
	db *webdb.DB

	mu    sync.Mutex // guards the fields below, and is held while waiting for the browser
	last  []byte     // empty if none
	at    int64      // the number of last
	ahead *webdb.Read
}

func (r *pieceReader) readAt(c pieceRun, p []byte, off int64) (n int, err error) {
	if off < 0 {
		return 0, errors.New("read at a negative offset")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(p) {
		if off >= c.size {
			return n, io.EOF
		}
		if err := r.load(c, off/webdb.PieceSize); err != nil {
			return n, err
		}
		done := copy(p[n:], r.last[off%webdb.PieceSize:])
		n, off = n+done, off+int64(done)
	}
	return n, nil
}

func (r *pieceReader) load(c pieceRun, n int64) error {
	if len(r.last) > 0 && r.at == n {
		return nil
	}
	read, forward := r.ahead, n == r.at+1
	if read == nil || !forward {
		read = r.db.Read(c.id, n)
	}
	r.ahead = nil
	if forward && n+1 < c.pieces() {
		r.ahead = r.db.Read(c.id, n+1)
	}
	if r.last == nil {
		r.last = make([]byte, c.pieceSize(0))
	}
	r.last, r.at = r.last[:c.pieceSize(n)], n
	if err := read.Into(r.last); err != nil {
		r.last = r.last[:0]
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

// Open reads the first piece, so that an object whose bytes are gone is a miss at once.
func (s *browser) Open(d Digest) (Object, error) {
	o := &browserObject{store: s, digest: d, reader: pieceReader{db: s.db}}
	err := s.locked(func() error {
		key := string(d[:])
		row := s.db.Get(webdb.Objects, key)
		if row == "" {
			return missingObject(d)
		}
		o.pieceRun = runOfRow(row)
		o.reader.last = s.fresh.take(o.id) // if it has that, the first piece needs no read
		s.readers[o.id]++
		s.db.Set(webdb.Uses, key, numbers(s.use()))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if o.size > 0 {
		if err := o.reader.load(o.pieceRun, 0); err != nil {
			defer o.Close()
			return nil, o.forget(err)
		}
	}
	if o.pieces() > 1 {
		return o, nil
	}
	defer o.Close()
	return &bytesObject{data: o.reader.last, size: o.size, export: exportTemporary}, nil
}

// A browserObject is an open object of several pieces.
type browserObject struct {
	pieceRun
	store  *browser
	digest Digest
	reader pieceReader

	// Guarded by the store's lock.
	closed bool
	url    string
}

func (o *browserObject) Size() int64 { return o.size }

func (o *browserObject) usable() error {
	return o.store.locked(func() error {
		if o.closed {
			return ErrClosed
		}
		return nil
	})
}

// forget drops the object after a failed read, unless it has been stored anew since.
func (o *browserObject) forget(cause error) error {
	s := o.store
	return s.locked(func() error {
		if o.closed {
			return ErrClosed
		}
		if runOfRow(s.db.Get(webdb.Objects, string(o.digest[:]))) == o.pieceRun {
			s.remove(o.digest)
		}
		return fmt.Errorf("%w: %w", missingObject(o.digest), cause)
	})
}

func (o *browserObject) ReadAt(p []byte, off int64) (int, error) {
	if err := o.usable(); err != nil {
		return 0, err
	}
	n, err := o.reader.readAt(o.pieceRun, p, off)
	if errors.Is(err, ErrCorrupt) {
		err = o.forget(err)
	}
	return n, err
}

func (o *browserObject) each(use func(piece []byte)) error {
	if err := o.scan(o.store.db, use); err != nil {
		return o.forget(fmt.Errorf("%w: %w", ErrCorrupt, err))
	}
	return nil
}

func (o *browserObject) Bytes() ([]byte, error) {
	if err := o.usable(); err != nil {
		return nil, err
	}
	data := make([]byte, 0, o.size)
	if err := o.each(func(piece []byte) { data = append(data, piece...) }); err != nil {
		return nil, err
	}
	return data, nil
}

// Path joins a blob for each piece, so the content is never whole in the page's memory.
func (o *browserObject) Path() (url string, err error) {
	if err := o.usable(); err != nil {
		return "", err
	}
	blob, parts := js.Global().Get("Blob"), js.Global().Get("Array").New()
	err = o.each(func(piece []byte) {
		array := jsbridge.Bytes(piece)
		parts.Call("push", blob.New([]any{array}))
		jsbridge.Free(array)
	})
	if err != nil {
		return "", err
	}
	err = o.store.locked(func() error {
		if o.closed {
			return ErrClosed
		}
		if o.url == "" {
			o.url = js.Global().Get("URL").Call("createObjectURL", blob.New(parts)).String()
		}
		url = o.url
		return nil
	})
	return url, err
}

func (o *browserObject) Close() error {
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.closed {
		return nil
	}
	o.closed = true
	if o.url != "" {
		js.Global().Get("URL").Call("revokeObjectURL", o.url)
	}
	s.readers[o.id]--
	if s.readers[o.id] == 0 {
		delete(s.readers, o.id)
		if s.deleted[o.id] {
			delete(s.deleted, o.id)
			s.db.Drop(o.id)
		}
	}
	return nil
}
