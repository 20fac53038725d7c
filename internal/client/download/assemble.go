package download

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// spareRanges is how many ranges all assemblies together may request beyond one each. An
// update has many short runs, and would otherwise spend its time on round trips.
const spareRanges = 12

var (
	errNoGain    = errors.New("the local chunks save nothing")
	errChunkLost = errors.New("a local chunk is gone or damaged")
)

// fetchMissingChunks puts an object together from the chunks that are local and from ranges of
// the others. It writes the draft in order, so it resumes as a plain download does.
func (d *objectFetch) fetchMissingChunks() error {
	table, err := d.fetchTable(d.ctx, d.o, d.o.Chunks.Version, d.Class, false)
	if err != nil {
		return err
	}
	if !d.o.IsLocalInPieces() {
		_, _ = d.fetchTables(d.ctx, d.o, d.Class) // without its table, an earlier version is not reused
	}
	m, err := d.mapChunks(d.o, table)
	if err != nil {
		return err
	}
	if !m.savesOver(d.o.Stored - d.cache.DraftSize(d.o.ID, retention.Compressed)) {
		return errNoGain
	}
	return d.assemble(m, true)
}

// assemble commits an object. Unless it may download, it fails if a chunk is not local.
func (d *objectFetch) assemble(m *chunkMap, mayDownload bool) (err error) {
	// The object takes the place of its parts, so the quota need not have room for both.
	room, earlier := d.o.Size, m.objects()
	for _, p := range d.cache.Parts(d.o.Chunks.Digest) {
		defer d.cache.Hold(p.Digest)()
		room, earlier = room-p.Size, slices.DeleteFunc(earlier, func(e cache.Digest) bool { return e == p.Digest })
	}
	end, err := d.space.SetAsideForUpdate(d.ctx, room, 0, earlier)
	defer func() {
		m.close()
		end(err == nil)
	}()
	if err != nil {
		return err
	}
	draft, err := d.cache.Draft(d.o.ID.DraftKey(retention.Whole), d.o.Size)
	if err != nil {
		return err
	}
	defer draft.Close()
	for err = errChunkLost; errors.Is(err, errChunkLost); { // each loss takes an object out of the map
		a := &assembly{objectFetch: d, chunks: m, draft: draft, total: m.missingBytes(m.table.Len())}
		if a.total > 0 && !mayDownload {
			return errors.Join(errChunkLost, draft.Discard())
		}
		err = a.fill()
	}
	if err == nil {
		_, err = d.cache.Commit(draft, d.o.Chunks.Digest)
	}
	return err
}

// JoinPieces commits an object that [Object.IsLocalInPieces], if it can. It does not use the network.
func (q *Queue) JoinPieces(o *Object) {
	if table, err := localTable(o, o.Chunks.Version); err == nil {
		q.fetcher.joinPieces(q.group.Context(), o, table)
	}
}

func (f *fetcher) joinPieces(ctx context.Context, o *Object, table chunks.Table) {
	control := fetchControl{Class: func() transport.Class { return transport.Background }, Progress: func(_, _ int64) {}}
	d := &objectFetch{fetcher: f, fetchControl: control, ctx: ctx, o: o, space: f.newReservation(o)}
	defer d.space.Release()
	lease, err := f.cache.Lease(ctx, o.ID, transport.Background)
	if err != nil {
		return
	}
	defer lease.Release()
	d.Class = lease.UrgentWaiter
	err = d.awaitOthers()
	defer d.lease.Release()
	if err != nil || f.cache.Has(o.Chunks.Digest) {
		return
	}
	// The map is made only now, since the quota may have evicted parts.
	if err := d.assemble(f.mapLocal(o, table), false); err == nil {
		d.noteArrival()
	}
}

// An assembly is one pass over the chunks that a draft lacks.
type assembly struct {
	*objectFetch
	chunks *chunkMap
	draft  cache.Draft

	pending   []*pendingRun // requested and not yet written, in order; all but one hold a spare range
	requested int           // no chunk from this number on has been requested
	running   sync.WaitGroup

	mu          sync.Mutex // guards done, and makes one report of it at a time
	done, total int64
}

type pendingRun struct {
	run
	ended chan struct{}
	data  []byte
	err   error
}

func (a *assembly) fill() error {
	ctx, cancel := context.WithCancel(a.ctx)
	defer func() {
		cancel()
		a.running.Wait()
		a.spare.Release(int64(max(len(a.pending)-1, 0)))
	}()
	table := a.chunks.table
	next := table.Find(a.draft.Size())
	a.requested = next
	a.count(a.chunks.missingBytes(next))
	if err := a.makeRoom(ctx); err != nil {
		return err
	}
	var buf []byte
	for next < table.Len() {
		a.requestAhead(ctx)
		offset := table.At(next).Offset
		var data []byte
		var err error
		if len(a.pending) > 0 && a.pending[0].from == next {
			r := a.takeFirst()
			data, err, next = r.data, r.err, r.to
		} else {
			buf, err = a.readLocal(next, buf)
			data, next = buf, next+1
		}
		if err := errors.Join(a.append(offset, data), err, context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom frees the room that was set aside, once the host has sent something or is not needed.
func (a *assembly) makeRoom(ctx context.Context) error {
	a.requestAhead(ctx)
	if len(a.pending) > 0 {
		first := a.pending[0]
		<-first.ended
		if len(first.data) == 0 {
			return first.err
		}
	}
	return a.space.Grow(ctx, 0)
}

func (a *assembly) requestAhead(ctx context.Context) {
	for count := a.chunks.table.Len(); a.requested < count; {
		r := &pendingRun{run: a.chunks.nextRun(run{a.requested, count}, maxRange, func(i int) bool { return !a.chunks.has(i) })}
		a.requested = r.from
		if r.from == r.to {
			return
		}
		allowed := len(a.pending) == 0 || a.spare.TryAcquire(1)
		if !allowed {
			return
		}
		r.ended, a.requested, a.pending = make(chan struct{}), r.to, append(a.pending, r)
		a.running.Go(func() {
			defer close(r.ended)
			r.data, r.err = a.fetchChunks(ctx, a.chunks, chunkRequest{r.run, a.Class, func(i int, _ []byte) { a.count(a.chunks.table.At(i).Stored.Size) }})
		})
	}
}

// takeFirst waits for the first pending run.
func (a *assembly) takeFirst() *pendingRun {
	r := a.pending[0]
	<-r.ended
	a.pending = slices.Delete(a.pending, 0, 1)
	if len(a.pending) > 0 {
		a.spare.Release(1)
	}
	return r
}

func (a *assembly) readLocal(i int, buf []byte) (data []byte, err error) {
	err = a.compute(a.ctx, a.Class(), func() error {
		var ok bool
		data, ok = a.chunks.read(i, buf)
		if !ok {
			return errChunkLost
		}
		return nil
	})
	return data, err
}

// append writes bytes that start at an offset, without those that the draft has.
func (a *assembly) append(offset int64, data []byte) error {
	for slice := range slices.Chunk(data[min(a.draft.Size()-offset, int64(len(data))):], pace.Slice) {
		if err := a.write(a.draft, slice); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembly) count(arrived int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done += arrived
	a.lease.Progress()
	a.report(a.done, a.total)
}
