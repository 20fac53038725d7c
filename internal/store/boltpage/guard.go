package boltpage

import (
	"bytes"
	"fmt"
)

// A Guard vets the pages that one bbolt transaction will read, at a cost that
// follows the size of the transaction and not that of the file.
type Guard struct {
	file    *File
	vetted  pageSet
	claimed pageSet // free, or part of a vetted page
}

// NewGuard vets what every transaction reads: the free list, and the page that
// lists the buckets.
func NewGuard(f *File) (*Guard, error) {
	g := &Guard{file: f, vetted: newPageSet(f), claimed: newPageSet(f)}
	list, ids, err := f.freeIDs()
	if err != nil {
		return nil, err
	}
	if err := g.claim(list); err != nil {
		return nil, err
	}
	for ; len(ids) > 0; ids = ids[8:] {
		id := native.Uint64(ids)
		if id < 2 || id >= uint64(len(f.data))/PageSize || !g.claimed.add(id) {
			return nil, fmt.Errorf("%w: the free list names page %d", ErrDamaged, id)
		}
	}
	top, err := f.top()
	if err != nil {
		return nil, err
	}
	return g, g.All(top)
}

func (g *Guard) claim(p page) error {
	for i := range uint64(len(p) / PageSize) {
		if !g.claimed.add(p.id() + i) {
			return fmt.Errorf("%w: page %d is used twice", ErrDamaged, p.id()+i)
		}
	}
	return nil
}

// vet checks that a node's elements are inside it, in order, and do not overlap.
func (g *Guard) vet(p page) error {
	inline := p.id() == 0
	if !inline && !g.vetted.add(p.id()) {
		return nil
	}
	var previous []byte
	size := headerSize
	for i := range p.count() {
		key, value := p.element(i)
		size += elementSize + len(key) + len(value)
		if bytes.Compare(previous, key) >= 0 || size > len(p) {
			return errElement
		}
		if p.isLeaf() {
			var want uint32
			if p.id() == g.file.root {
				want = bucketFlag
			}
			if native.Uint32(p[headerSize+i*elementSize:]) != want {
				return errElement
			}
		}
		previous = key
	}
	if inline {
		return nil
	}
	return g.claim(p)
}

// child vets a branch's child, which bbolt files under its first key.
func (g *Guard) child(p page, i int) (page, error) {
	c, err := g.file.node(p.child(i))
	if err != nil {
		return nil, err
	}
	if c.count() > 0 {
		filed, _ := p.element(i)
		if first, _ := c.element(0); !bytes.Equal(filed, first) {
			return nil, errElement
		}
	}
	return c, g.vet(c)
}

// Key vets the way to key. A deletion can merge nodes, so for one it also vets
// the neighbours on either side, at every level.
func (g *Guard) Key(b Bucket, key []byte, deletion bool) error {
	p := b.root
	if err := g.vet(p); err != nil {
		return err
	}
	for range maxDepth {
		if p.isLeaf() {
			return nil
		}
		i, err := p.search(key)
		i = max(i, 0)
		if err == nil && deletion && i > 0 {
			err = g.edge(p, i-1, true)
		}
		if err == nil && deletion && i+1 < p.count() {
			err = g.edge(p, i+1, false)
		}
		if err == nil {
			p, err = g.child(p, i)
		}
		if err != nil {
			return err
		}
	}
	return errTooDeep
}

// edge vets child i of p and its first or last descendants.
func (g *Guard) edge(p page, i int, last bool) (err error) {
	for range maxDepth {
		if p, err = g.child(p, i); err != nil || p.isLeaf() {
			return err
		}
		i = 0
		if last {
			i = p.count() - 1
		}
	}
	return errTooDeep
}

// All vets a whole bucket, none of which may have been vetted before.
func (g *Guard) All(b Bucket) error {
	if err := g.vet(b.root); err != nil {
		return err
	}
	return g.below(b.root, 0)
}

func (g *Guard) below(p page, depth int) error {
	for i := 0; !p.isLeaf() && i < p.count(); i++ {
		if id := p.child(i); depth > maxDepth || id < uint64(len(g.vetted))*64 && g.vetted.has(id) {
			return errTooDeep
		}
		c, err := g.child(p, i)
		if err == nil {
			err = g.below(c, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
