package download

import (
	"crypto/sha256"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
)

// A chunkMap knows where the chunks of one object are local: in its own parts, or in an
// earlier version. It is safe for concurrent use, and must be closed if it has been read.
type chunkMap struct {
	local Local
	table chunks.Table

	mu     sync.Mutex // guards places
	places []place    // by chunk number

	readMu     sync.Mutex // guards the fields below; held during a read, and taken before mu
	open       cache.Object
	openDigest cache.Digest
}

// A place is where a chunk lies in a local object. The zero value means nowhere.
type place struct {
	object *cache.Digest
	offset int64
}

// A span is the chunks with the numbers from one up to, but not including, another.
type span struct{ from, to int }

func newChunkMap(local Local, table chunks.Table, parts []retention.Part) *chunkMap {
	m := &chunkMap{local: local, table: table, places: make([]place, table.Len())}
	m.addParts(parts...)
	return m
}

// addParts notes the chunks that lie in parts of the object itself.
func (m *chunkMap) addParts(parts ...retention.Part) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range parts {
		for i := m.table.Find(p.Offset); i < m.table.Len() && m.table.At(i).End() <= p.Offset+p.Size; i++ {
			if offset := m.table.At(i).Offset - p.Offset; offset >= 0 {
				m.places[i] = place{&p.Digest, offset}
			}
		}
	}
}

// addMatches notes the chunks that another version has too. Neither map is shared yet.
func (m *chunkMap) addMatches(other *chunkMap) {
	for i, match := range m.table.Match(other.table) {
		if match >= 0 && m.places[i].object == nil {
			m.places[i] = other.places[match]
		}
	}
}

func (m *chunkMap) placeOf(i int) place {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.places[i]
}

func (m *chunkMap) has(i int) bool { return m.placeOf(i).object != nil }

// nextMissing returns the first of some chunks that is not local, or else the number after them.
func (m *chunkMap) nextMissing(within span) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	for within.from < within.to && m.places[within.from].object != nil {
		within.from++
	}
	return within.from
}

// objects returns the local objects that hold chunks.
func (m *chunkMap) objects() (all []cache.Digest) {
	seen := map[*cache.Digest]bool{nil: true}
	for i := range m.table.Len() {
		if object := m.placeOf(i).object; !seen[object] {
			seen[object], all = true, append(all, *object)
		}
	}
	return all
}

// from returns the chunks from the one that holds an offset to the last.
func (m *chunkMap) from(offset int64) span { return span{m.table.Find(offset), m.table.Len()} }

// missingBytes returns what those of some chunks that are not local take up on the host.
func (m *chunkMap) missingBytes(within span) (stored int64) {
	for i := within.from; i < within.to; i++ {
		if !m.has(i) {
			stored += m.table.At(i).Stored.Size
		}
	}
	return stored
}

// read returns a chunk, verified, in buf if that is large enough. If the chunk is not where it
// should be, read forgets the object that held it, and fails with errChunkLost.
func (m *chunkMap) read(i int, buf []byte) ([]byte, error) {
	p, c := m.placeOf(i), m.table.At(i)
	if p.object == nil {
		return nil, errChunkLost
	}
	data, err := m.readSpan(*p.object, chunks.Span{Offset: p.offset, Size: c.Size}, buf)
	if err == nil && sha256.Sum256(data) == c.SHA256 {
		return data, nil
	}
	m.close()
	m.mu.Lock()
	defer m.mu.Unlock()
	for j := range m.places {
		if m.places[j].object == p.object {
			m.places[j] = place{}
		}
	}
	return nil, errChunkLost
}

func (m *chunkMap) readSpan(object cache.Digest, s chunks.Span, buf []byte) ([]byte, error) {
	m.readMu.Lock()
	defer m.readMu.Unlock()
	if m.open == nil || m.openDigest != object {
		next, err := m.local.Open(object)
		if err != nil {
			return nil, err
		}
		m.closeLocked()
		m.open, m.openDigest = next, object
	}
	return chunks.AppendSpan(buf[:0], m.open, s)
}

func (m *chunkMap) close() {
	m.readMu.Lock()
	defer m.readMu.Unlock()
	m.closeLocked()
}

func (m *chunkMap) closeLocked() {
	if m.open != nil {
		_ = m.open.Close() // only read
		m.open = nil
	}
}
