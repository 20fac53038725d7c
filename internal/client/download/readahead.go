package download

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

const (
	// A stream requests ahead of a sequential reader twice what that has read, within these
	// bounds. So a short read wastes little, and a long one soon fills the link.
	minAhead = 512 << 10
	maxAhead = 8 << 20

	// maxPart bounds one request of a stream, whose bytes stay in memory until it ends.
	maxPart = 2 << 20

	// Several requests at once hide the round trips between them. Below fastRate, in bytes a
	// second, they would only take the link from the bytes that are needed first.
	fetchesOnFastLink = 3
	fastRate          = 256 << 10
)

// A need is what one read asks of a stream.
type need struct {
	end    int64 // the offset after the read
	ahead  int64 // how many bytes to request beyond it
	isSeek bool  // the read does not continue an earlier one
}

// A streamFetch is one request of a stream.
type streamFetch struct {
	run
	cancel  context.CancelFunc
	stopped bool
	waiters int

	next  int    // the first chunk that has not arrived
	data  []byte // the chunks before it
	ended bool
	err   error
}

// beginRead works out the need of a read that starts in chunk i. It counts as sequential by the
// chunks before it that have been read, so several readers each get their own read-ahead.
func (s *Stream) beginRead(m *chunkMap, i int, end int64) need {
	s.mu.Lock()
	defer s.mu.Unlock()
	var behind int64
	for j := i - 1; j >= 0 && s.visited[j] && 2*behind < maxAhead; j-- {
		behind += m.table.At(j).Size
	}
	if behind == 0 && i > 0 {
		return need{end: end, isSeek: true}
	}
	return need{end: end, ahead: max(2*behind, minAhead)}
}

// wanted returns the chunks that a read should have requested once it has come to chunk i.
func (s *Stream) wanted(m *chunkMap, i int, need need) run {
	limit := int64(maxAhead)
	if s.quota > 0 { // parts must not be evicted before they are read
		limit = min(limit, s.quota/4)
	}
	end := min(need.end+need.ahead, m.table.At(i).End()+limit, s.o.Size)
	return run{i, m.table.Find(end-1) + 1}
}

// fetchOf returns the fetch that has a chunk or will bring it, or nil. The lock is held.
func (s *Stream) fetchOf(i int) *streamFetch {
	for _, f := range slices.Backward(s.fetches) {
		if f.from <= i && (i < f.next || i < f.to && !f.stopped) {
			return f
		}
	}
	return nil
}

// join returns the fetch to wait for, and starts one if it may. It returns
// nil if the caller should look in the store again.
func (s *Stream) join(m *chunkMap, i int, need need, mayStart bool) (*streamFetch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.fetchOf(i)
	if f == nil || need.isSeek && i > f.next+1 {
		if !mayStart || m.has(i) {
			return nil, nil
		}
		if err := s.storeErr; err != nil {
			s.storeErr = nil
			return nil, err
		}
		if need.isSeek {
			s.stopUnawaited()
		}
		r := m.nextRun(s.wanted(m, i, need), maxPart, func(j int) bool { return j == i || s.isUnrequested(m, j) })
		f = s.start(m, r)
		if f == nil {
			return nil, cmp.Or(context.Cause(s.ctx), cache.ErrClosed)
		}
	}
	f.waiters++
	s.waiting.Add(1)
	s.fetchAhead(m, i, need)
	return f, nil
}

func (s *Stream) isUnrequested(m *chunkMap, i int) bool { return !m.has(i) && s.fetchOf(i) == nil }

// stopUnawaited stops the fetches that only read ahead. The lock is held.
func (s *Stream) stopUnawaited() {
	for _, f := range s.fetches {
		if f.waiters == 0 {
			f.stopped = true
			f.cancel()
		}
	}
}

// await returns a chunk of a fetch that the caller has joined.
func (s *Stream) await(m *chunkMap, f *streamFetch, i int) ([]byte, error) {
	defer workers.ReleaseSlot(s.ctx)()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i >= f.next && !f.ended { // it ends with the stream's context
		changed := s.changed.Next()
		s.mu.Unlock()
		<-changed
		s.mu.Lock()
	}
	f.waiters--
	s.waiting.Add(-1)
	if i >= f.next {
		return nil, f.err
	}
	c := m.table.At(i)
	return f.data[c.Offset-m.table.At(f.from).Offset:][:c.Size], nil
}

// fetchAhead requests what a read wants after chunk i. The lock is held.
func (s *Stream) fetchAhead(m *chunkMap, i int, need need) {
	limit := 1
	if s.fastLink {
		limit = fetchesOnFastLink
	}
	for wanted := s.wanted(m, i, need); len(s.fetches) < limit && s.storeErr == nil; {
		r := m.nextRun(run{i + 1, wanted.to}, maxPart, func(j int) bool { return s.isUnrequested(m, j) })
		if r.from == r.to {
			return
		}
		// A run that would still grow waits until it is longer than what lies before it.
		mayGrow := r.to == wanted.to && r.to < m.table.Len()
		if mayGrow && r.to-r.from < r.from-i && m.table.At(r.from).Offset >= need.end {
			return
		}
		f := s.start(m, r)
		if f == nil {
			return
		}
	}
}

// start begins a fetch, unless the stream has ended. The lock is held.
func (s *Stream) start(m *chunkMap, r run) *streamFetch {
	if s.ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(s.ctx)
	f := &streamFetch{run: r, next: r.from, cancel: cancel}
	s.running.Add(1)
	started := s.group.Go(func() {
		defer s.running.Done()
		defer cancel()
		s.runFetch(ctx, m, f)
	})
	if !started {
		s.running.Done()
		cancel()
		return nil
	}
	s.fetches = append(s.fetches, f)
	return f
}

// currentClass lets read-ahead keep to the bandwidth limit.
func (s *Stream) currentClass() transport.Class {
	if s.waiting.Load() > 0 {
		return s.class
	}
	return max(s.class, transport.Normal)
}

func (s *Stream) runFetch(ctx context.Context, m *chunkMap, f *streamFetch) {
	start := time.Now()
	data, err := s.fetchChunks(ctx, m, chunkRequest{f.run, s.currentClass, func(i int, data []byte) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fastLink = float64(len(data)) >= fastRate*time.Since(start).Seconds()
		if i+1 < f.to { // the last waits until it is stored, so whoever has read a whole object finds it cached
			f.next, f.data = i+1, data
			s.changed.Fire()
		}
	}})
	storeErr := s.store(m, m.table.At(f.from).Offset, data)

	s.mu.Lock()
	if err == nil {
		f.next, f.data = f.to, data
	}
	f.ended, f.err, s.storeErr = true, err, cmp.Or(storeErr, s.storeErr)
	s.fetches = slices.DeleteFunc(s.fetches, func(other *streamFetch) bool { return other == f })
	s.changed.Fire()
	s.mu.Unlock()
	s.assembleIfComplete(m)
}

// store makes a part of what a fetch has brought.
func (s *Stream) store(m *chunkMap, offset int64, data []byte) error {
	if s.quota > 0 {
		s.storeMu.Lock()
		defer s.storeMu.Unlock()
	}
	if len(data) == 0 || s.cache.Has(s.o.Chunks.Digest) {
		return nil
	}
	room := s.newReservation(s.o)
	defer room.Release()
	if err := room.Grow(s.ctx, int64(len(data))); err != nil {
		return err
	}
	part, err := s.cache.AddPart(s.o.Chunks.Digest, offset, data)
	if err != nil {
		return err
	}
	m.addParts(part)
	return s.cache.AddVersion(s.o.Name, s.o.Chunks.Version)
}

// assembleIfComplete turns the parts into the object in the background, once every chunk is
// local. If that fails or is cut short, the next request for the whole object does it.
func (s *Stream) assembleIfComplete(m *chunkMap) {
	if m.missingBytes(m.table.Len()) > 0 {
		return
	}
	s.group.Go(func() { s.joinPieces(s.group.Context(), s.o, m.table) })
}
