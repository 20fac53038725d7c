// Package statcache remembers the digests of files, so that a file that has not
// changed need not be read again.
package statcache

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/format/release"
)

// magic changes with the layout, and with what callers put into notes, which includes the verdicts of decoders.
const magic = "satchel stat cache 6\n"

// A Stamp changes whenever a file does, unless the change falls in the same tick
// of the file system's clock as the one before.
type Stamp struct {
	Size     int64
	Modified int64
	Changed  int64 // the file system's own time, which tools do not set back; 0 if there is none
	Inode    uint64
}

// settled reports whether any change after now must alter the stamp.
func (s Stamp) settled(now time.Time) bool {
	last := cmp.Or(s.Changed, s.Modified)
	tick := 25 * time.Millisecond // kernels stamp files from a clock of 64 Hz or more
	if last%int64(time.Second) == 0 {
		tick = 2*time.Second + tick // FAT and HFS+
	}
	return now.Sub(time.Unix(0, last)) > tick
}

// An Entry is what is known of a file.
type Entry struct {
	Stamp
	Digest release.Digest
	Note   string // the caller's own
}

type record struct {
	Entry
	used bool
}

// A Cache maps names to entries. The zero value is empty, and it is safe for
// concurrent use.
type Cache struct {
	mu      sync.Mutex // guards records and dirty
	records map[string]*record
	dirty   bool
}

// fixedSize is the length of a stored entry without its two strings.
const fixedSize = 4*8 + sha256.Size + 2*4

// Load reads a cache. One that is missing, damaged or of another version is empty.
func Load(path string) *Cache {
	data, err := os.ReadFile(path)
	le := binary.LittleEndian
	if err != nil || len(data) < 8 || le.Uint64(data) != xxhash.Sum64(data[8:]) || !strings.HasPrefix(string(data[8:min(len(data), 64)]), magic) {
		return new(Cache)
	}
	data = data[8+len(magic):]
	text := string(data) // every name shares this one allocation
	records := make([]record, 0, len(data)/fixedSize)
	c := &Cache{records: make(map[string]*record, cap(records))}
	for len(data) >= fixedSize {
		nameEnd := fixedSize + uint64(le.Uint32(data[64:]))
		end := nameEnd + uint64(le.Uint32(data[68:]))
		if end > uint64(len(data)) {
			return new(Cache)
		}
		stamp := Stamp{int64(le.Uint64(data)), int64(le.Uint64(data[8:])), int64(le.Uint64(data[16:])), le.Uint64(data[24:])}
		records = append(records, record{Entry: Entry{stamp, release.Digest(data[32:64]), text[nameEnd:end]}})
		c.records[text[fixedSize:nameEnd]] = &records[len(records)-1]
		data, text = data[end:], text[end:]
	}
	return c
}

// Get returns a file's entry if its stamp is the one remembered.
func (c *Cache) Get(name string, stamp Stamp) (Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.records[name]
	if r == nil || r.Stamp != stamp {
		return Entry{}, false
	}
	r.used = true
	return r.Entry, true
}

// Put remembers a file that was read no earlier than readAt. It leaves out one so
// fresh that another edit could go unnoticed.
func (c *Cache) Put(name string, e Entry, readAt time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dirty = true
	if !e.settled(readAt) {
		delete(c.records, name)
		return
	}
	if c.records == nil {
		c.records = map[string]*record{}
	}
	c.records[name] = &record{e, true}
}

// Save writes the entries that were used since Load, if any is new.
func (c *Cache) Save(path string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dirty {
		return nil
	}
	le := binary.LittleEndian
	data := append(make([]byte, 8, 64+len(c.records)*2*fixedSize), magic...)
	for name, r := range c.records {
		if !r.used {
			continue
		}
		for _, n := range [...]uint64{uint64(r.Size), uint64(r.Modified), uint64(r.Changed), r.Inode} {
			data = le.AppendUint64(data, n)
		}
		data = le.AppendUint32(le.AppendUint32(append(data, r.Digest[:]...), uint32(len(name))), uint32(len(r.Note)))
		data = append(append(data, name...), r.Note...)
	}
	le.PutUint64(data, xxhash.Sum64(data[8:]))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	c.dirty = false
	return os.WriteFile(path, data, 0o666) // a torn write fails the checksum
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// HashFile returns a file's digest and length.
func HashFile(path string) (release.Digest, int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return release.Digest{}, 0, err
	}
	defer f.Close()
	h := sha256.New()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	size, err := io.CopyBuffer(h, struct{ io.Reader }{f}, buffer[:]) // File.WriteTo would allocate its own
	return release.Digest(h.Sum(nil)), size, err
}
