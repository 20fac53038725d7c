package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// ErrNeedsWhole means that a [Stream] cannot serve a call, and that downloading the whole object may.
var ErrNeedsWhole = errors.New("it cannot be read in pieces")

// recentChunks is how many chunks a stream keeps in memory for the small reads of a few readers.
const recentChunks = 4

// A Stream is an object that is read before it has all arrived. It requests the chunks that
// reads need, and stores them as parts. Its requests do not wait in the queue. It implements
// [cache.Object], and is safe for concurrent use.
type Stream struct {
	*fetcher
	group  *workers.Group
	o      *Object
	class  transport.Class // of a read that waits
	ctx    context.Context
	cancel context.CancelCauseFunc

	loadMu  sync.Mutex               // held while the table is loaded, which ends at the latest with ctx
	chunks  atomic.Pointer[chunkMap] // nil until then
	waiting atomic.Int32             // reads that wait for the network
	changed workers.Signal           // a fetch has moved on or ended
	running sync.WaitGroup           // the fetches; added to under mu, until ctx ends

	// storeMu is held while a part is stored under a quota. Until its reservation ends, a part counts
	// twice, so another that was stored meanwhile would evict what still fits. It is taken first.
	storeMu sync.Mutex

	mu       sync.Mutex // guards the fields below and every streamFetch; taken before chunkMap.mu
	fetches  []*streamFetch
	visited  []bool // by chunk number
	recent   []recentChunk
	fastLink bool
	storeErr error // why the last part was not stored, until a read has returned it
}

type recentChunk struct {
	number int
	data   []byte
}

// NewStream returns a stream, which the caller must close. Once ctx has ended, a read
// gets only what is local. ctx must end when the queue's group stops.
func (q *Queue) NewStream(ctx context.Context, o *Object, class transport.Class) *Stream {
	s := &Stream{fetcher: q.fetcher, group: q.group, o: o, class: class}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// Size returns the object's length.
func (s *Stream) Size() int64 { return s.o.Size }

// Bytes fails with [ErrNeedsWhole].
func (s *Stream) Bytes() ([]byte, error) { return nil, ErrNeedsWhole }

// Path fails with [ErrNeedsWhole].
func (s *Stream) Path() (string, error) { return "", ErrNeedsWhole }

// Close ends the reads that wait, and returns once what had arrived is stored.
func (s *Stream) Close() error {
	s.mu.Lock()
	s.cancel(fs.ErrClosed)
	s.mu.Unlock()
	s.running.Wait()
	if m := s.chunks.Load(); m != nil {
		m.close()
	}
	return nil
}

// ReadAt implements [io.ReaderAt].
func (s *Stream) ReadAt(p []byte, offset int64) (n int, err error) {
	m, err := s.loadTable()
	if err != nil {
		return 0, s.explain(err, true)
	}
	defer s.closeIfEnded(m)
	first := m.table.Find(offset)
	for i, need := first, s.beginRead(m, first, offset+int64(len(p))); n < len(p); i++ {
		if i == m.table.Len() {
			return n, io.EOF
		}
		data, err := s.chunk(m, i, need)
		if err != nil {
			return n, s.explain(err, s.o.Chunks.URL != s.o.URL)
		}
		n += copy(p[n:], data[offset+int64(n)-m.table.At(i).Offset:])
		need.isSeek = false
	}
	return n, nil
}

// closeIfEnded closes what a read has opened while the stream was being closed.
func (s *Stream) closeIfEnded(m *chunkMap) {
	if s.ctx.Err() != nil {
		m.close()
	}
}

// explain marks an error that the whole object would not meet. inOtherFile says that
// it arose in a file that a whole download does not use.
func (s *Stream) explain(err error, inOtherFile bool) error {
	unusable := errors.Is(err, transport.ErrNotFound) || errors.Is(err, cache.ErrCorrupt) || errors.Is(err, chunks.ErrMalformed)
	switch {
	case errors.Is(err, transport.ErrNoRanges), unusable && inOtherFile:
		s.log.Warn("a stream falls back to the whole object", "concept", s.o.Name, "error", err)
		return fmt.Errorf("%w: %w", ErrNeedsWhole, err)
	case s.group.Context().Err() != nil: // the stream's context may end a moment after the transport
		return cache.ErrClosed
	case s.ctx.Err() != nil && !errors.Is(err, ErrNeedsWhole):
		return context.Cause(s.ctx)
	}
	return err
}

func (s *Stream) loadTable() (*chunkMap, error) {
	if m := s.chunks.Load(); m != nil {
		return m, nil
	}
	if s.o.Chunks == nil || s.cache.Has(s.o.Chunks.Digest) { // it may have arrived since it was opened
		return nil, ErrNeedsWhole
	}
	defer workers.ReleaseSlot(s.ctx)()
	s.loadMu.Lock()
	defer s.loadMu.Unlock()
	if m := s.chunks.Load(); m != nil {
		return m, nil
	}
	class, begun := func() transport.Class { return s.class }, s.cache.Has(s.o.Chunks.Table)
	table, err := s.fetchTable(s.ctx, s.o, s.o.Chunks.Version, class, false)
	if err != nil {
		return nil, err
	}
	if !begun { // later, a read of what is cached must not wait for the host
		_, _ = s.fetchTables(s.ctx, s.o, class) // without its table, an earlier version is not reused
	}
	_ = s.salvage(s.ctx, s.o.Chunks.Version) // if that fails, those bytes come again
	m, err := s.mapChunks(s.o, table)
	if err != nil {
		return nil, err
	}
	s.visited = make([]bool, m.table.Len())
	s.chunks.Store(m)
	s.assembleIfComplete(m)
	return m, nil
}

// chunk returns a chunk from memory, the store or the host, and keeps the download ahead of it.
func (s *Stream) chunk(m *chunkMap, i int, need need) ([]byte, error) {
	if data, ok := s.recall(i); ok {
		return data, nil
	}
	data, err := s.load(m, i, need)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visited[i] = true
	s.recent = append(s.recent[max(len(s.recent)+1-recentChunks, 0):], recentChunk{i, data})
	s.fetchAhead(m, i, need)
	return data, nil
}

func (s *Stream) recall(i int) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.recent {
		if c.number == i {
			return c.data, true
		}
	}
	return nil, false
}

func (s *Stream) load(m *chunkMap, i int, need need) ([]byte, error) {
	for listed := false; ; listed = true {
		data, ok := m.read(i, nil)
		if ok {
			return data, nil
		}
		f, err := s.join(m, i, need, listed)
		if err != nil {
			return nil, err
		}
		if f != nil {
			return s.await(m, f, i)
		}
		if !listed { // another reader or a prefetch may have stored it
			m.addParts(s.cache.Parts(s.o.Chunks.Digest)...)
		}
	}
}
