package boltpage

import (
	"bytes"
	"cmp"
	"fmt"
)

const (
	headerSize  = 16
	elementSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01

	// maxDepth is far beyond a real tree, whose every branch has two children.
	maxDepth = 48
)

var (
	errTooDeep = fmt.Errorf("%w: pages form a loop", ErrDamaged)
	errElement = fmt.Errorf("%w: an element is out of place", ErrDamaged)
)

// A page includes its overflow pages.
type page []byte

func (p page) id() uint64    { return native.Uint64(p) }
func (p page) flags() uint16 { return native.Uint16(p[8:]) }
func (p page) count() int    { return int(native.Uint16(p[10:])) }
func (p page) isLeaf() bool  { return p.flags() == leafPage }

func (p page) isNode() bool {
	return len(p) >= headerSize && headerSize+p.count()*elementSize <= len(p) &&
		(p.isLeaf() || p.flags() == branchPage && p.count() > 0)
}

func (p page) child(i int) uint64 { return native.Uint64(p[headerSize+i*elementSize+8:]) }

// element returns a key, and in a leaf its value. The key is nil if either lies
// outside the page.
func (p page) element(i int) (key, value []byte) {
	at := headerSize + i*elementSize
	e, valueSize := p[at:at+elementSize], uint64(0)
	if p.isLeaf() {
		e, valueSize = e[4:], uint64(native.Uint32(e[12:]))
	}
	start := uint64(at) + uint64(native.Uint32(e))
	middle := start + uint64(native.Uint32(e[4:]))
	if middle == start || middle+valueSize > uint64(len(p)) {
		return nil, nil
	}
	return p[start:middle], p[middle : middle+valueSize]
}

// search returns the index of the last key that is not above key, or -1.
func (p page) search(key []byte) (int, error) {
	low, high := 0, p.count()
	for low < high {
		middle := (low + high) / 2
		k, _ := p.element(middle)
		if k == nil {
			return 0, errElement
		}
		if bytes.Compare(k, key) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1, nil
}

// A Bucket is a tree of keys and values. The zero Bucket is empty.
type Bucket struct {
	file *File
	root page
}

func (f *File) top() (Bucket, error) {
	root, err := f.node(f.root)
	return Bucket{f, root}, err
}

// Bucket returns a top-level bucket, which must exist.
func (f *File) Bucket(name string) (Bucket, error) {
	top, err := f.top()
	if err != nil {
		return Bucket{}, err
	}
	value, err := top.Get([]byte(name), nil)
	if err != nil || len(value) < 16 {
		return Bucket{}, fmt.Errorf("%w: bucket %q is missing", ErrDamaged, name)
	}
	root := page(value[16:]) // a small bucket has its only leaf here
	if id := native.Uint64(value); id != 0 {
		root, err = f.node(id)
	} else if !root.isNode() || !root.isLeaf() {
		err = errElement
	}
	if err != nil {
		return Bucket{}, err
	}
	return Bucket{f, root}, nil
}

// Get returns the value of key, or nil. A search that a damaged key in a leaf has
// misled ends next to that key, so before it reports a key absent, Get shows
// the neighbours to intact, unless that is nil.
func (b Bucket) Get(key []byte, intact func(key, value []byte) bool) ([]byte, error) {
	p := b.root
	if p == nil {
		return nil, nil
	}
	var filed []byte // the key under which p's parent has it
	for range maxDepth {
		i, err := p.search(key)
		if err != nil {
			return nil, err
		}
		if filed != nil && p.count() > 0 {
			if first, _ := p.element(0); !bytes.Equal(first, filed) {
				return nil, errElement
			}
		}
		if !p.isLeaf() {
			filed, _ = p.element(max(i, 0))
			if p, err = b.file.node(p.child(max(i, 0))); err != nil {
				return nil, err
			}
			continue
		}
		if i >= 0 {
			if k, value := p.element(i); bytes.Equal(k, key) {
				return value, nil
			}
		}
		for j := max(i, 0); intact != nil && j <= i+1 && j < p.count(); j++ {
			if !intact(p.element(j)) {
				return nil, errElement
			}
		}
		return nil, nil
	}
	return nil, errTooDeep
}

// Walk visits, in order, the keys that start with prefix. It goes on past
// damage, and returns the first that it met.
func (b Bucket) Walk(prefix []byte, visit func(key, value []byte)) error {
	if b.root == nil {
		return nil
	}
	w := walker{file: b.file, prefix: prefix, visit: visit, seen: newPageSet(b.file)}
	w.walk(b.root, 0)
	return w.err
}

type walker struct {
	file   *File
	prefix []byte
	visit  func(key, value []byte)
	seen   pageSet
	err    error
}

func (w *walker) note(err error) { w.err = cmp.Or(w.err, err) }

func (w *walker) walk(p page, depth int) {
	first, err := p.search(w.prefix)
	w.note(err)
	for i := max(first, 0); i < p.count(); i++ {
		key, value := p.element(i)
		if key == nil {
			w.note(errElement)
		}
		match := bytes.HasPrefix(key, w.prefix)
		if !match && bytes.Compare(key, w.prefix) > 0 {
			return
		}
		if !p.isLeaf() {
			w.descend(p.child(i), depth+1)
		} else if match && key != nil {
			w.visit(key, value)
		}
	}
}

func (w *walker) descend(id uint64, depth int) {
	// A fault in one page must not hide the pages after it.
	w.note(Protect(func() error {
		p, err := w.file.node(id)
		if err != nil {
			return err
		}
		if depth > maxDepth || !w.seen.add(id) {
			return errTooDeep
		}
		w.walk(p, depth)
		return nil
	}))
}

type pageSet []uint64

func newPageSet(f *File) pageSet { return make(pageSet, len(f.data)/PageSize/64+1) }

func (s pageSet) has(id uint64) bool { return s[id/64]&(1<<(id%64)) != 0 }

// add reports whether id is new.
func (s pageSet) add(id uint64) bool {
	had := s.has(id)
	s[id/64] |= 1 << (id % 64)
	return !had
}
