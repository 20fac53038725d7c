package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// errInterrupted ends a run that has lost its connection or its readers. Whoever still wants its chunks asks again.
var errInterrupted = errors.New("interrupted")

// A chunkSource brings the chunks of one object in runs, each of which is one range and takes its
// turn in the queue. While the object has a stream, all its readers share one source, which stores
// what arrives as parts. Otherwise an assembly has a source of its own.
type chunkSource struct {
	queue  *Queue
	object *Object
	chunks atomic.Pointer[chunkMap] // nil until the table is there

	// These are for a shared source.
	shared   bool
	streams  int             // guarded by Queue.mu
	begun    bool            // the table was cached when it was made, so reads of what is cached must not wait for the host
	stopped  <-chan struct{} // closed once the download that it interrupted has let go of its draft; may be nil
	takeOver sync.Once

	// storeMu is held while a part gets room and is stored. Until its reservation ends, a part counts
	// twice, so another that was stored meanwhile would evict what still fits.
	storeMu sync.Mutex

	changed  workers.Signal // a run has moved on or ended
	received atomic.Int64   // the bytes of all runs, as they travelled

	mu       sync.Mutex  // guards the fields below, and every run and reader
	runs     []*chunkRun // that have not ended
	fastLink bool
	storeErr error // why the last part was not stored, until a read has returned it
}

// A chunkRun is one request for chunks.
type chunkRun struct {
	span
	readers  []*chunkReader
	requests *RequestSet        // its place in the queue
	cancel   context.CancelFunc // nil until it has a connection
	stopped  bool               // it brings no more

	next    int    // the first chunk that has not arrived
	data    []byte // the chunks before it
	ended   bool
	hurried bool // it ended at a priority that does not wait for a busy host
	err     error
}

// share returns the source for an object's streams. A download of it that is running
// starts again, so that it takes the way that shares bytes with them.
func (q *Queue) share(o *Object) (_ *chunkSource, release func()) {
	begun := q.cache.Has(o.Chunks.Table)
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[o.ID]
	if s == nil {
		s = &chunkSource{queue: q, object: o, shared: true, begun: begun}
		q.sources[o.ID] = s
		if t := q.transfers[o.ID]; t != nil && t.task != nil {
			t.task.stop()
			s.stopped = t.task.ended
		}
	}
	s.streams++
	return s, sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if s.streams--; s.streams == 0 {
			delete(q.sources, o.ID)
		}
	})
}

// sharedSource returns nil unless the object has a stream.
func (q *Queue) sharedSource(o *Object) *chunkSource {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.sources[o.ID]
}

// takeOverDraft makes a part of what an unfinished download has brought.
func (s *chunkSource) takeOverDraft(ctx context.Context) {
	if s.stopped == nil || workers.Sleep(ctx, workers.Forever, s.stopped) {
		s.takeOver.Do(func() { s.queue.salvage(s.queue.group.Context(), s.object.Name, s.object.digest(), s.object.Size) })
	}
}

// load returns the source's map. fetch downloads the tables that it needs for that.
func (s *chunkSource) load(ctx context.Context, reuse bool, fetch func(*Object) error) (*chunkMap, error) {
	if m := s.chunks.Load(); m != nil {
		return m, nil
	}
	if err := s.queue.fetchTables(ctx, s.object, reuse, fetch); err != nil {
		return nil, err
	}
	m, err := s.queue.mapChunks(s.object)
	s.chunks.CompareAndSwap(nil, m)
	return s.chunks.Load(), err
}

// connect brings a run over a connection. The function that it returns is for when the
// connection is free again, since storing may have to wait for room.
func (s *chunkSource) connect(ctx context.Context, c *chunkRun) (finish func()) {
	ctx, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	abandoned := c.ended
	c.cancel = cancel
	s.mu.Unlock()
	if abandoned {
		return cancel
	}
	m := s.chunks.Load()
	held, release, err := s.awaitOthers(ctx, m, c.span)
	if err == nil {
		err = s.queue.onEachHost(s.object, func(skipHosts int) error { return s.receive(ctx, c, held, skipHosts) })
	}
	if err != nil && ctx.Err() != nil {
		err = errInterrupted
	}
	return func() {
		defer cancel()
		storeErr := s.store(ctx, m.table.At(c.from).Offset, c.data)
		release()
		s.mu.Lock()
		if ctx.Err() == nil {
			s.storeErr = cmp.Or(storeErr, s.storeErr)
		}
		s.end(c, err)
		s.mu.Unlock()
		s.joinIfComplete()
	}
}

// lend gives a run that is still queued the connection of the download that waits for it. Downloads that
// had taken every connection would otherwise wait for ever.
func (s *chunkSource) lend(ctx context.Context, c *chunkRun) {
	if c.requests.withdrawIfWaiting() {
		s.queue.group.Go(func() { s.connect(ctx, c)() })
	}
}

// end needs the lock.
func (s *chunkSource) end(c *chunkRun, err error) {
	c.ended, c.err, c.stopped, c.hurried = true, err, errors.Is(err, errInterrupted), c.class() < transport.Bulk
	s.runs = slices.DeleteFunc(s.runs, func(other *chunkRun) bool { return other == c })
	s.changed.Fire()
}

// awaitOthers waits while another loader brings some of a run's chunks, or another process streams the same
// stretch of the object. It fails with errInterrupted if that one has stored any of them.
func (s *chunkSource) awaitOthers(ctx context.Context, m *chunkMap, run span) (held *processLease, release func(), err error) {
	if !s.shared { // the assembly has the lease on the object
		return nil, func() {}, nil
	}
	q, ids := s.queue, []retention.ID{}
	for i := run.from; i < run.to; i++ {
		ids = append(ids, retention.ByDigest(m.table.At(i).SHA256))
	}
	unclaim, err := q.cache.ClaimRange(ctx, &q.rangeOwner, ids)
	if err != nil {
		return nil, func() {}, err
	}
	arrived := func() bool {
		m.addParts(q.cache.Parts(s.object.digest())...)
		return m.missingBytes(run) < m.table.At(run.to-1).Stored.End()-m.table.At(run.from).Stored.Offset
	}
	stretch := sha256.Sum256(fmt.Append(nil, s.object.digest(), m.table.At(run.from).Offset/maxPart))
	held, err = leaseAmongProcesses(ctx, q.cache.Store, stretch, true, arrived)
	if m.has(run.from) || (held != nil || q.cache.IsShared()) && arrived() {
		err = errInterrupted
	}
	return held, func() { held.Release(); unclaim() }, err
}

// receive makes one request for the rest of a run. Only its goroutine changes the run's progress.
func (s *chunkSource) receive(ctx context.Context, c *chunkRun, held *processLease, skipHosts int) error {
	table, from, start := s.chunks.Load().table, s.object.Chunks, time.Now()
	pieceAt := func(i int) piece { return piece{table.At(i).Stored, table.At(i).Size, from.Compressed, nil} }
	pieces, err := s.queue.openPieces(ctx, from.File, pieceAt(c.next), pieceAt(c.to-1), func() transport.Class {
		s.mu.Lock()
		defer s.mu.Unlock()
		return c.class()
	}, skipHosts)
	if err == nil {
		defer pieces.close()
	}
	data := slices.Grow(c.data, int(table.At(c.to-1).End()-table.At(c.next).Offset))
	for i := c.next; i < c.to && err == nil; i++ {
		if err = pieces.receive(pieceAt(i)); err != nil {
			break
		}
		err = pieces.decode(pieceAt(i), func(content []byte) error {
			chunk := table.At(i)
			if int64(len(content)) != chunk.Size || sha256.Sum256(content) != chunk.SHA256 {
				return corrupt(fmt.Errorf("the %d bytes at offset %d do not have the hash that the index gives", chunk.Size, chunk.Offset))
			}
			data = append(data, content...)
			s.received.Add(chunk.Stored.Size)
			held.Progress()
			s.mu.Lock()
			defer s.mu.Unlock()
			c.next, c.data, s.fastLink = i+1, data, float64(len(data)) >= fastRate*time.Since(start).Seconds()
			s.changed.Fire()
			return nil
		})
	}
	if errors.Is(err, transport.ErrMismatch) {
		return corrupt(err)
	}
	return err
}

// store makes a part of what a run has brought.
func (s *chunkSource) store(ctx context.Context, offset int64, data []byte) error {
	c, o := s.queue.cache, s.object
	if !s.shared || len(data) == 0 {
		return nil
	}
	if s.queue.quota > 0 {
		s.storeMu.Lock()
		defer s.storeMu.Unlock()
	}
	if c.Has(o.digest()) {
		return nil
	}
	room := s.queue.newReservation(o)
	defer room.Release()
	if err := room.Grow(ctx, int64(len(data))); err != nil {
		return err
	}
	part, err := c.AddPart(o.digest(), offset, data)
	if err != nil {
		return err
	}
	s.chunks.Load().addParts(part)
	return c.AddVersion(o.Name, o.Chunks.Version)
}

// joinIfComplete turns the parts into the object in the background, once every chunk is
// local. If that fails or is cut short, the next request for the whole object does it.
func (s *chunkSource) joinIfComplete() {
	if m := s.chunks.Load(); s.shared && m.missingBytes(m.from(0)) == 0 {
		s.queue.group.Go(func() { s.queue.JoinPieces(s.object) })
	}
}
