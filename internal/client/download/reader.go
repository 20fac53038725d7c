package download

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

const (
	// maxPart bounds one run of a shared source, whose bytes stay in memory until it ends, and
	// maxAhead how far ahead of a reader its runs may be.
	maxPart  = 2 << 20
	maxAhead = 8 << 20

	// Several runs at once hide the round trips between them. Below fastRate, in bytes a
	// second, they would only take the link from the bytes that a stream needs first.
	runsOnFastLink = 3
	fastRate       = 256 << 10

	// An update has many short runs, far apart. All assemblies together have this many in memory.
	assemblyRuns  = 12
	assemblyAhead = 128 << 20
)

// A chunkReader reads the chunks of a source, for a stream or a download, and keeps the runs
// ahead of its reads. A run has the highest priority among its readers. It is safe for concurrent use.
type chunkReader struct {
	*chunkSource
	ctx     context.Context // once it has ended, a read gets only what is local
	cancel  context.CancelCauseFunc
	urgency func() transport.Class // of a read that waits
	waiting func(*chunkRun)        // called again and again by such a read, without the lock

	// These are guarded by the source's lock.
	own     []*chunkRun // that it has joined
	awaited []*chunkRun // one for each read that waits
}

// A need is what one read asks for.
type need struct {
	end    int64 // the offset after the read
	ahead  int64 // how many bytes to request beyond it
	isSeek bool  // the read does not continue an earlier one
}

// newReader returns a reader, which the caller must close.
func (s *chunkSource) newReader(ctx context.Context, class func() transport.Class) *chunkReader {
	r := &chunkReader{chunkSource: s, urgency: class, waiting: func(*chunkRun) {}}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	return r
}

// close ends the reads that wait, and returns once what had arrived is stored.
func (r *chunkReader) close(cause error) {
	r.cancel(cause)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave(func(*chunkRun) bool { return true })
	for slices.ContainsFunc(r.runs, func(c *chunkRun) bool { return len(c.readers) == 0 }) {
		changed := r.changed.Next()
		r.mu.Unlock()
		<-changed
		r.mu.Lock()
	}
}

// read returns a chunk from readLocal or, if that fails with errChunkLost, from the host.
func (r *chunkReader) read(i int, need need, readLocal func() ([]byte, error)) ([]byte, error) {
	for listed := !r.shared; ; listed = true {
		data, err := readLocal()
		lost := errors.Is(err, errChunkLost)
		r.mu.Lock()
		if lost {
			data, err = r.receive(i, need, listed)
		}
		if err == nil {
			r.fetchAhead(i, need)
		}
		r.mu.Unlock()
		if !lost || !errors.Is(err, errInterrupted) {
			return data, err
		}
		if !listed { // another loader may have stored it
			r.chunks.Load().addParts(r.queue.cache.Parts(r.object.digest())...)
		}
	}
}

// receive waits for a chunk from the host. It fails with errInterrupted if the caller should look in the
// store again. The lock is held.
func (r *chunkReader) receive(i int, need need, mayStart bool) ([]byte, error) {
	m, c := r.chunks.Load(), r.runOf(i)
	isNew := c == nil || need.isSeek && i > c.next+1
	switch err := r.storeErr; {
	case isNew && (!mayStart || m.has(i)):
		return nil, errInterrupted
	case r.ctx.Err() != nil:
		return nil, context.Cause(r.ctx)
	case isNew && err != nil:
		r.storeErr = nil
		return nil, err
	case isNew:
		r.leave(func(c *chunkRun) bool { return need.isSeek && !slices.Contains(r.awaited, c) })
		c = r.start(r.unrequested(r.wanted(i, need)))
	}
	r.join(c)
	r.awaited = append(r.awaited, c)
	defer func() {
		at := slices.Index(r.awaited, c)
		r.awaited = slices.Delete(r.awaited, at, at+1)
		r.updateClass()
	}()
	// The last chunk waits until it is stored, so whoever has read a whole object finds it cached.
	for r.fetchAhead(i, need); !c.ended && i >= min(c.next, c.to-1); {
		r.updateClass()
		changed := r.changed.Next()
		r.mu.Unlock()
		r.waiting(c)
		resume := workers.ReleaseSlot(r.ctx)
		alive := workers.Sleep(r.ctx, workers.Forever, changed)
		resume()
		r.mu.Lock()
		if !alive {
			return nil, context.Cause(r.ctx)
		}
	}
	if i >= c.next && isBusyHost(c.err) && c.hurried && r.shared && r.urgency() >= transport.Bulk {
		return nil, errInterrupted // a prefetch has more patience
	} else if i >= c.next {
		return nil, c.err
	}
	return c.data[m.table.At(i).Offset-m.table.At(c.from).Offset:][:m.table.At(i).Size], nil
}

// limits returns how many runs the reader may have, the size of each, and how far ahead. The lock is held.
func (r *chunkReader) limits() (runs int, size, ahead int64) {
	if !r.shared {
		return max(assemblyRuns/int(r.queue.assemblies.Load()), 1), maxRange, assemblyAhead
	}
	runs, ahead = 1, maxAhead
	if r.fastLink {
		runs = runsOnFastLink
	}
	if r.queue.quota > 0 { // parts must not be evicted before they are read
		ahead = min(ahead, r.queue.quota/4)
	}
	return runs, maxPart, ahead
}

// wanted returns the chunks that a read should have requested once it has come to chunk i.
func (r *chunkReader) wanted(i int, need need) span {
	table := r.chunks.Load().table
	_, _, ahead := r.limits()
	return span{i, table.Find(min(need.end+need.ahead, table.At(i).End()+ahead, r.object.Size)-1) + 1}
}

// fetchAhead requests what a read wants after chunk i. The lock is held.
func (r *chunkReader) fetchAhead(i int, need need) {
	r.leave(func(c *chunkRun) bool { return c.ended && (r.shared || c.to <= i || c.stopped && c.next <= i) })
	m, wanted := r.chunks.Load(), r.wanted(i, need)
	limit, _, _ := r.limits()
	for j := i + 1; len(r.own) < limit && r.storeErr == nil && r.ctx.Err() == nil; {
		if j = m.nextMissing(span{j, wanted.to}); j >= wanted.to {
			return
		}
		c := r.runOf(j)
		if c == nil {
			// A run that would still grow waits until it is longer than what lies before it.
			next := r.unrequested(span{j, wanted.to})
			if next.to == wanted.to && next.to < m.table.Len() && next.to-j < j-i && m.table.At(j).Offset >= need.end {
				return
			}
			c = r.start(next)
		}
		r.join(c)
		j = c.to
	}
}

// runOf returns the newest run that has a chunk or will bring it, or nil. The lock is held.
func (r *chunkReader) runOf(i int) *chunkRun {
	runs := r.runs
	if !r.shared { // nothing is stored, so a run serves until it has been read
		runs = r.own
	}
	for _, c := range slices.Backward(runs) {
		if c.from <= i && (i < c.next || i < c.to && !c.stopped) {
			return c
		}
	}
	return nil
}

// unrequested returns one run's worth of chunks: the first of some, and those after it that are
// neither local nor on their way. The lock is held.
func (r *chunkReader) unrequested(within span) span {
	m, to := r.chunks.Load(), within.from+1
	_, size, _ := r.limits()
	for to < within.to && m.table.At(to).Offset-m.table.At(within.from).Offset < size && !m.has(to) && r.runOf(to) == nil {
		to++
	}
	return span{within.from, to}
}

// start queues a new run, which the caller joins. The lock is held.
func (r *chunkReader) start(chunks span) *chunkRun {
	c := &chunkRun{span: chunks, next: chunks.from, requests: r.queue.NewRequestSet(r.class())}
	r.runs = append(r.runs, c)
	c.requests.Add(&Request{
		Object: &Object{Name: r.object.Name, File: r.object.File}, Done: func(Result) {},
		work: func(ctx context.Context) func() { return r.connect(ctx, c) },
	})
	return c
}

// join makes r a reader of a run. The lock is held.
func (r *chunkReader) join(c *chunkRun) {
	if !slices.Contains(r.own, c) {
		r.own, c.readers = append(r.own, c), append(c.readers, r)
		c.requests.SetClass(c.class())
	}
}

// leave gives up some of the reader's runs, and stops those that nobody else reads. The lock is held.
func (r *chunkReader) leave(unwanted func(*chunkRun) bool) {
	r.own = slices.DeleteFunc(r.own, func(c *chunkRun) bool {
		if !unwanted(c) {
			return false
		}
		c.readers = slices.DeleteFunc(c.readers, func(other *chunkReader) bool { return other == r })
		switch {
		case len(c.readers) > 0:
			c.requests.SetClass(c.class())
		case c.cancel == nil:
			r.end(c, errInterrupted)
			c.requests.Cancel()
		default:
			c.stopped = true
			c.cancel()
		}
		return true
	})
}

// updateClass tells the queue of a change in the reader's priority. The lock is held.
func (r *chunkReader) updateClass() {
	for _, c := range r.own {
		c.requests.SetClass(c.class())
	}
}

// class lets what is only fetched ahead keep to the bandwidth limit. The lock is held.
func (r *chunkReader) class() transport.Class {
	if len(r.awaited) > 0 {
		return r.urgency()
	}
	return max(r.urgency(), transport.Normal)
}

// class needs the source's lock.
func (c *chunkRun) class() transport.Class {
	class := transport.Background
	for _, r := range c.readers {
		class = min(class, r.class())
	}
	return class
}
