package table

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
)

// pageSize is the block that the cache verifies, so a smaller read would cost as much.
const pageSize = 64 << 10

// A pager serves a table from storage until it is loaded. It keeps the pages that it has
// read apart: memory for the whole table would cost a new process a garbage collection.
type pager struct {
	source io.ReaderAt
	size   int

	loading sync.Mutex

	mu    sync.Mutex
	pages map[int][]byte // by their first offset
	err   error          // the first failed read
}

// Open returns a table that reads its pages from r on demand. r must stay
// readable until [Table.Load] has returned.
func Open(r io.ReaderAt, size int64) (*Table, error) {
	if size < headerSize || size > maxSize {
		return nil, errMalformed
	}
	t := &Table{size: uint32(size)}
	t.pager.Store(&pager{source: r, size: int(size), pages: map[int][]byte{}})
	return t.readHeader()
}

func (p *pager) read(buf []byte, offset int) error {
	if n, err := p.source.ReadAt(buf, int64(offset)); n < len(buf) {
		return fmt.Errorf("read the compiled index: %w", errors.Join(err, io.ErrUnexpectedEOF))
	}
	return nil
}

// at returns the bytes from start to end, or nil if they cannot be had.
func (p *pager) at(start, end int) (data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for first := start - start%pageSize; first < end && p.err == nil; first += pageSize {
		page := p.pages[first]
		if page == nil {
			page = make([]byte, min(pageSize, p.size-first))
			p.pages[first], p.err = page, p.read(page, first)
		}
		from, to := max(start-first, 0), min(end-first, len(page))
		if data == nil {
			data = page[from:to:to]
		} else {
			data = append(data, page[from:to]...)
		}
	}
	if p.err != nil {
		return nil
	}
	return data
}

// fill gets one page for Load, and holds no lookup up while it reads.
func (p *pager) fill(page []byte, start int) error {
	p.mu.Lock()
	known, err := p.pages[start], p.err
	p.mu.Unlock()
	if copy(page, known); known != nil || err != nil {
		return err
	}
	err = p.read(page, start)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = cmp.Or(p.err, err)
	return p.err
}

// Load reads the whole table. After it has succeeded, no method reads, locks or fails.
func (t *Table) Load() error {
	p := t.pager.Load()
	if p == nil {
		return nil
	}
	p.loading.Lock()
	defer p.loading.Unlock()
	if err := t.Err(); err != nil || t.pager.Load() == nil {
		return err
	}
	data := make([]byte, p.size)
	for start := 0; start < len(data); start += pageSize {
		if err := p.fill(data[start:][:min(pageSize, len(data)-start)], start); err != nil {
			return err
		}
		pace.Yield()
	}
	t.data = data
	t.pager.Store(nil)
	return nil
}

// Err returns the first failed read. After one, every lookup finds nothing.
func (t *Table) Err() error {
	p := t.pager.Load()
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
