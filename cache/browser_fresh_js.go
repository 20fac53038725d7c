package cache

import (
	"time"

	"github.com/satchel/satchel/internal/store/webdb"
)

const (
	// freshBytes holds a first screen's small files. WebAssembly memory never shrinks.
	freshBytes = 2 << 20

	// freshTime is how long they wait to be opened. What is only prefetched never is.
	freshTime = 30 * time.Second
)

// freshObjects holds the verified bytes of small objects that have just been stored. Most are
// opened next, and reading each back would cost a round trip to the browser's process, which
// also waits for the transaction that writes them. The store's lock guards it.
type freshObjects struct {
	data  map[webdb.ID][]byte
	bytes int
	timer *time.Timer // nil if data is
}

// holdFresh takes over the content of a new object, if there is room. The lock is held.
func (s *browser) holdFresh(id webdb.ID, data []byte) {
	f := &s.fresh
	if f.bytes+cap(data) > freshBytes {
		return
	}
	if f.data == nil {
		f.data, f.timer = map[webdb.ID][]byte{}, time.AfterFunc(freshTime, s.dropFresh)
	}
	f.data[id] = data
	f.bytes += cap(data)
}

// take returns an object's content once, or nil.
func (f *freshObjects) take(id webdb.ID) []byte {
	data := f.data[id]
	delete(f.data, id)
	f.bytes -= cap(data)
	return data
}

// dropFresh makes every later read go to the database.
func (s *browser) dropFresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fresh.timer != nil {
		s.fresh.timer.Stop()
	}
	s.fresh = freshObjects{}
}
