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
	store *memory
	key   Key
	ended bool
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
	d.draftContent = draftContent{note: note}
	return nil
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
		return keep(d.store)
	})
}
