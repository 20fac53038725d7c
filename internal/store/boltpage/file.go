// Package boltpage reads a bbolt file that may be damaged.
//
// bbolt trusts its pages. One wrong page number sends its search into endless
// recursion, and one wrong count makes it allocate without bound; Go can recover
// from neither. This package looks up and walks the same pages with every offset
// checked and every descent bounded, and a [Guard] vets the pages that a write
// will touch before bbolt sees them. It never writes.
package boltpage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"runtime/debug"
)

// PageSize is the only page size that this package reads.
const PageSize = 4096

// ErrDamaged means that the file's structure is broken.
var ErrDamaged = errors.New("damaged page")

var native = binary.NativeEndian

// A Meta is the root of one committed state of a file.
type Meta struct {
	TxID     uint64
	Pages    uint64 // pages in use, free ones included
	root     uint64
	freelist uint64
}

// ReadMeta returns the newest intact meta page among the first two pages of
// data, and how many of the two are intact.
func ReadMeta(data []byte) (newest Meta, intact int) {
	const magic, version = 0xED0CDAED, 2
	for at := 0; at < 2*PageSize && at+PageSize <= len(data); at += PageSize {
		b := [64]byte(data[at+headerSize:])
		sum := fnv.New64a()
		_, _ = sum.Write(b[:56])
		if native.Uint32(b[0:]) != magic || native.Uint32(b[4:]) != version ||
			native.Uint32(b[8:]) != PageSize || native.Uint64(b[56:]) != sum.Sum64() {
			continue
		}
		m := Meta{
			root: native.Uint64(b[16:]), freelist: native.Uint64(b[32:]),
			Pages: native.Uint64(b[40:]), TxID: native.Uint64(b[48:]),
		}
		intact++
		if intact == 1 || m.TxID > newest.TxID {
			newest = m
		}
	}
	return newest, intact
}

// Commits returns the transaction numbers in the two meta pages of data, unchecked. It is
// a quick way to notice that another process has committed.
func Commits(data []byte) [2]uint64 {
	const at = headerSize + 48
	if len(data) < 2*PageSize {
		return [2]uint64{}
	}
	return [2]uint64{native.Uint64(data[at:]), native.Uint64(data[PageSize+at:])}
}

// A File is one committed state. Keys and values that it returns point into its
// data, and are not checked in any way.
type File struct {
	Meta
	data []byte
}

// NewFile returns the state m of data, which may be cut short.
func NewFile(data []byte, m Meta) *File {
	return &File{Meta: m, data: data[:min(m.Pages, uint64(len(data))/PageSize)*PageSize]}
}

// Truncated reports whether pages are missing at the end.
func (f *File) Truncated() bool { return f.Pages > uint64(len(f.data))/PageSize }

// Protect runs read, which touches a mapped file. If the file has shrunk or the
// disk fails, the memory fault becomes [ErrDamaged], as does any other panic.
func Protect(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, r)
		}
	}()
	return read()
}

func (f *File) page(id uint64) (page, error) {
	pages := uint64(len(f.data)) / PageSize
	if id < 2 || id >= pages {
		return nil, fmt.Errorf("%w: page %d is outside the file", ErrDamaged, id)
	}
	p := page(f.data[id*PageSize:])
	span := uint64(native.Uint32(p[12:])) + 1
	if p.id() != id || span > pages-id {
		return nil, fmt.Errorf("%w: page %d has a bad header", ErrDamaged, id)
	}
	return p[:span*PageSize], nil
}

func (f *File) node(id uint64) (page, error) {
	p, err := f.page(id)
	if err == nil && !p.isNode() {
		return nil, fmt.Errorf("%w: page %d is not part of a tree", ErrDamaged, id)
	}
	return p, err
}

// freeIDs returns the free list's page, and its page numbers, 8 bytes each.
func (f *File) freeIDs() (page, []byte, error) {
	p, err := f.page(f.freelist)
	if err != nil {
		return nil, nil, err
	}
	count, ids := uint64(p.count()), p[headerSize:]
	if count == 0xFFFF {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if p.flags() != freelistPage || count > uint64(len(ids))/8 {
		return nil, nil, fmt.Errorf("%w: the free list has a bad header", ErrDamaged)
	}
	return p, ids[:count*8], nil
}

// FreePages returns the length of the free list.
func (f *File) FreePages() (uint64, error) {
	_, ids, err := f.freeIDs()
	return uint64(len(ids) / 8), err
}
