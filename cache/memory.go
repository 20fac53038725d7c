package cache

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// NewMemory returns an empty store that keeps everything in memory until it is
// closed. It suits tests, and platforms that deny storage.
func NewMemory() Store { return NewStore(newMemory(math.MaxInt64)) }

func newMemory(limit int64) *memory {
	return &memory{
		limit:   limit,
		objects: map[Digest]*memoryEntry{},
		drafts:  map[Key]draftContent{},
		writing: map[Key]bool{},
		records: map[string][]byte{},
	}
}

type memory struct {
	mu          sync.Mutex // guards every field
	closed      bool
	lastUse     int64
	size, limit int64 // of objects and drafts together
	objects     map[Digest]*memoryEntry
	drafts      map[Key]draftContent
	writing     map[Key]bool
	records     map[string][]byte
}

type memoryEntry struct {
	data []byte
	used int64
}

func (e *memoryEntry) describe(d Digest) Entry {
	return Entry{Digest: d, Size: int64(len(e.data)), Used: time.Unix(0, e.used)}
}

// locked runs f under the lock, unless the store is closed.
func (m *memory) locked(f func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	return f()
}

// use returns a time later than any before it, however coarse the clock is.
func (m *memory) use() int64 {
	m.lastUse = max(m.lastUse+1, time.Now().UnixNano())
	return m.lastUse
}

func (m *memory) Open(d Digest) (o Object, err error) {
	err = m.locked(func() error {
		e := m.objects[d]
		if e == nil {
			return missingObject(d)
		}
		e.used = m.use()
		o = &bytesObject{data: e.data, size: int64(len(e.data)), export: exportTemporary}
		return nil
	})
	return o, err
}

func (m *memory) Stat(d Digest) (entry Entry, err error) {
	err = m.locked(func() error {
		e := m.objects[d]
		if e == nil {
			return missingObject(d)
		}
		entry = e.describe(d)
		return nil
	})
	return entry, err
}

func (m *memory) List() (list []Entry, err error) {
	err = m.locked(func() error {
		for d, e := range m.objects {
			list = append(list, e.describe(d))
		}
		return nil
	})
	return list, err
}

func (m *memory) Delete(digests ...Digest) error {
	return m.locked(func() error {
		for _, d := range digests {
			m.remove(d)
		}
		return nil
	})
}

func (m *memory) remove(d Digest) {
	if e := m.objects[d]; e != nil {
		m.size -= int64(len(e.data))
		delete(m.objects, d)
	}
}

// grow counts bytes that a draft gains or, if negative, loses.
func (m *memory) grow(bytes int) error {
	return m.locked(func() error {
		if int64(bytes) > m.limit-m.size {
			return fmt.Errorf("%w: the folder cannot be written, and %d MiB are in memory instead", ErrDiskFull, m.limit>>20)
		}
		m.size += int64(bytes)
		return nil
	})
}

func (m *memory) Draft(key Key, size int64) (d Draft, err error) {
	err = m.locked(func() error {
		if m.writing[key] {
			return ErrInUse
		}
		m.writing[key] = true
		d = &memoryDraft{store: m, key: key, expected: size, draftContent: m.drafts[key]}
		return nil
	})
	return d, err
}

func (m *memory) ListDrafts() (list []DraftEntry, err error) {
	err = m.locked(func() error {
		for key, d := range m.drafts {
			list = append(list, DraftEntry{Key: key, Size: int64(len(d.data))})
		}
		return nil
	})
	return list, err
}

func (m *memory) DeleteDrafts(keys ...Key) error {
	return m.locked(func() error {
		for _, key := range keys {
			if !m.writing[key] {
				m.size -= int64(len(m.drafts[key].data))
				delete(m.drafts, key)
			}
		}
		return nil
	})
}

func (m *memory) Record(name string) (value []byte, err error) {
	err = m.locked(func() error {
		value = bytes.Clone(m.records[name])
		if value == nil {
			return missingRecord(name)
		}
		return nil
	})
	return value, err
}

func (m *memory) SetRecord(name string, value []byte) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	return m.locked(func() error {
		if len(value) == 0 {
			delete(m.records, name)
		} else {
			m.records[name] = bytes.Clone(value)
		}
		return nil
	})
}

func (m *memory) ListRecords(prefix string) (names []string, err error) {
	err = m.locked(func() error {
		for name := range m.records {
			if strings.HasPrefix(name, prefix) {
				names = append(names, name)
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

func (m *memory) Sync() error { return m.locked(func() error { return nil }) }

func (m *memory) Close() error {
	return m.locked(func() error {
		m.closed = true
		m.objects, m.drafts, m.records = nil, nil, nil
		return nil
	})
}

const maxRecordName = 1024

func checkRecordName(name string) error {
	if len(name) > maxRecordName {
		return fmt.Errorf("record name %.40q... has %d bytes; the limit is %d", name, len(name), maxRecordName)
	}
	return nil
}
