package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// ErrNeedsWhole means that a [Stream] cannot serve a call, and that downloading the whole object may.
var ErrNeedsWhole = errors.New("it cannot be read in pieces")

const (
	// A stream requests ahead of a sequential reader twice what that has read, and at least
	// minAhead. So a short read wastes little, and a long one soon fills the link.
	minAhead = 512 << 10

	// recentChunks is how many chunks a stream keeps in memory for the small reads of a few readers.
	recentChunks = 4
)

// A Stream is an object that is read before it has all arrived. It requests the chunks that
// reads need. It implements [cache.Object], and is safe for concurrent use.
type Stream struct {
	*chunkReader
	release func()

	// These are guarded by the source's lock.
	visited map[int]bool // by chunk number
	recent  []recentChunk
}

type recentChunk struct {
	number int
	data   []byte
}

// NewStream returns a stream, which the caller must close. Once ctx has ended, a read
// gets only what is local. ctx must end when the queue's group stops.
func (q *Queue) NewStream(ctx context.Context, o *Object, class transport.Class) *Stream {
	source, release := &chunkSource{queue: q, object: o}, func() {}
	if o.Chunks != nil {
		source, release = q.share(o)
	}
	s := &Stream{chunkReader: source.newReader(ctx, func() transport.Class { return class }), release: release, visited: map[int]bool{}}
	context.AfterFunc(s.ctx, func() { s.close(nil) })
	return s
}

// Size returns the object's length.
func (s *Stream) Size() int64 { return s.object.Size }

// Bytes fails with [ErrNeedsWhole].
func (s *Stream) Bytes() ([]byte, error) { return nil, ErrNeedsWhole }

// Path fails with [ErrNeedsWhole].
func (s *Stream) Path() (string, error) { return "", ErrNeedsWhole }

// Close ends the reads that wait, and returns once what had arrived is stored.
func (s *Stream) Close() error {
	s.close(fs.ErrClosed)
	s.release()
	s.closeIfEnded()
	return nil
}

// closeIfEnded also closes what a read has opened while the stream was being closed.
func (s *Stream) closeIfEnded() {
	if m := s.chunks.Load(); m != nil && s.ctx.Err() != nil {
		m.close()
	}
}

// ReadAt implements [io.ReaderAt].
func (s *Stream) ReadAt(p []byte, offset int64) (n int, err error) {
	m, err := s.loadMap()
	if err != nil {
		return 0, s.explain(err, true)
	}
	defer s.closeIfEnded()
	first := m.table.Find(offset)
	for i, need := first, s.beginRead(m, first, offset+int64(len(p))); n < len(p); i++ {
		if i == m.table.Len() {
			return n, io.EOF
		}
		data, err := s.chunk(m, i, need)
		if err != nil {
			return n, s.explain(err, s.object.Chunks.File != s.object.File)
		}
		n += copy(p[n:], data[offset+int64(n)-m.table.At(i).Offset:])
		need.isSeek = false
	}
	return n, nil
}

// explain marks an error that the whole object would not meet. inOtherFile says that
// it arose in a file that a whole download does not use.
func (s *Stream) explain(err error, inOtherFile bool) error {
	unusable := errors.Is(err, transport.ErrNotFound) || errors.Is(err, cache.ErrCorrupt) || errors.Is(err, chunks.ErrMalformed)
	switch {
	case errors.Is(err, transport.ErrNoRanges), unusable && inOtherFile:
		s.queue.log.Warn("a stream falls back to the whole object", "concept", s.object.Name, "error", err)
		s.release() // or that download would go by chunks too
		return fmt.Errorf("%w: %w", ErrNeedsWhole, err)
	case s.queue.group.Context().Err() != nil: // the stream's context may end a moment after the transport
		return cache.ErrClosed
	case s.ctx.Err() != nil && !errors.Is(err, ErrNeedsWhole):
		return context.Cause(s.ctx)
	}
	return err
}

func (s *Stream) loadMap() (*chunkMap, error) {
	if m := s.chunks.Load(); m != nil {
		return m, nil
	}
	if !s.shared || s.queue.cache.Has(s.object.digest()) { // it may have arrived since it was opened
		return nil, ErrNeedsWhole
	}
	defer workers.ReleaseSlot(s.ctx)()
	s.takeOverDraft(s.ctx)
	m, err := s.load(s.ctx, !s.begun, func(table *Object) error { return s.queue.Fetch(s.ctx, table, s.urgency()) })
	if err == nil {
		s.joinIfComplete()
	}
	return m, err
}

// beginRead works out the need of a read that starts in chunk i. It counts as sequential by the
// chunks before it that have been read, so several readers each get their own read-ahead.
func (s *Stream) beginRead(m *chunkMap, i int, end int64) need {
	s.mu.Lock()
	defer s.mu.Unlock()
	var behind int64
	for j := i - 1; s.visited[j] && 2*behind < maxAhead; j-- {
		behind += m.table.At(j).Size
	}
	if behind == 0 && i > 0 {
		return need{end: end, isSeek: true}
	}
	return need{end: end, ahead: max(2*behind, minAhead)}
}

// chunk returns a chunk from memory, the store or the host.
func (s *Stream) chunk(m *chunkMap, i int, need need) (data []byte, err error) {
	s.mu.Lock()
	if at := slices.IndexFunc(s.recent, func(c recentChunk) bool { return c.number == i }); at >= 0 {
		defer s.mu.Unlock()
		return s.recent[at].data, nil
	}
	s.mu.Unlock()
	if data, err = s.read(i, need, func() ([]byte, error) { return m.read(i, nil) }); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visited[i] = true
	s.recent = append(s.recent[max(len(s.recent)+1-recentChunks, 0):], recentChunk{i, data})
	return data, nil
}
