package cache

import (
	"crypto/sha256"

	"github.com/satchel/satchel/internal/base/pace"
)

type draftContent struct {
	data []byte
	note string
}

type memoryDraft struct {
	draftContent
	store    *memory
	key      Key
	expected int64
	ended    bool
}

func (d *memoryDraft) usable() error {
	if d.ended {
		return ErrClosed
	}
	return d.store.Sync()
}

func (d *memoryDraft) Size() int64  { return int64(len(d.data)) }
func (d *memoryDraft) Note() string { return d.note }

func (d *memoryDraft) Write(p []byte) (int, error) {
	if err := d.usable(); err != nil {
		return 0, err
	}
	if err := d.store.grow(len(p)); err != nil {
		return 0, err
	}
	// Once an eighth has arrived, the expected size is believed, so that no room is left over.
	if need := int64(len(d.data) + len(p)); need > int64(cap(d.data)) && need <= d.expected && need >= d.expected/8 {
		d.data = append(make([]byte, 0, d.expected), d.data...)
	}
	d.data = append(d.data, p...)
	return len(p), nil
}

func (d *memoryDraft) ReadAt(p []byte, off int64) (int, error) {
	if err := d.usable(); err != nil {
		return 0, err
	}
	return readBytesAt(d.data, p, off)
}

func (d *memoryDraft) Reset(note string) error {
	if err := d.usable(); err != nil {
		return err
	}
	size := len(d.data)
	d.draftContent = draftContent{note: note}
	return d.store.grow(-size)
}

func (d *memoryDraft) Commit(want Digest) (Digest, error) {
	if d.ended {
		return Digest{}, ErrClosed
	}
	h := sha256.New()
	_, _ = pace.Write(h, d.data) // a hash never fails
	got := Digest(h.Sum(nil))
	err := d.end(func(m *memory) error {
		if err := checkDigest(got, want); err != nil {
			return err
		}
		m.remove(got)
		m.size += d.Size()
		m.objects[got] = &memoryEntry{data: d.data, used: m.use()}
		return nil
	})
	if err != nil {
		return Digest{}, err
	}
	return got, nil
}

func (d *memoryDraft) Discard() error {
	return d.end(func(*memory) error { return nil })
}

func (d *memoryDraft) Close() error {
	return d.end(func(m *memory) error {
		if len(d.data) > 0 {
			m.size += d.Size()
			m.drafts[d.key] = d.draftContent
		}
		return nil
	})
}

// end frees the key, and runs keep under the store's lock.
func (d *memoryDraft) end(keep func(*memory) error) error {
	if d.ended {
		return nil
	}
	d.ended = true
	return d.store.locked(func() error {
		delete(d.store.writing, d.key)
		delete(d.store.drafts, d.key)
		d.store.size -= d.Size()
		return keep(d.store)
	})
}
