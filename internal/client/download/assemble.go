package download

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

var (
	errNoGain    = errors.New("the local chunks save nothing")
	errChunkLost = errors.New("a local chunk is gone or damaged")
)

// JoinPieces commits an object whose plan [Plan.IsLocal], if it can. It does not use the network.
func (q *Queue) JoinPieces(o *Object) {
	d := &objectFetch{Queue: q, ctx: q.group.Context(), o: o, class: func() transport.Class { return transport.Background }, localOnly: true}
	d.fetch(func(Result) {})
}

// fetchByChunks puts an object together from the chunks that are local and from ranges of the others.
func (d *objectFetch) fetchByChunks() error {
	if shared := d.sharedSource(d.o); shared != nil && !d.localOnly {
		if err := d.readChunks(shared, d.fetchParts); err != nil {
			return err
		}
		d.begin(Way{Kind: ByChunks})
	}
	return d.readChunks(&chunkSource{queue: d.Queue, object: d.o}, d.assemble)
}

// readChunks gives use a reader that reports the download's progress, and lends its connection.
func (d *objectFetch) readChunks(source *chunkSource, use func(*chunkReader, *chunkMap) error) error {
	release := d.cache.Hold(d.o.Chunks.Table)
	m, err := source.load(d.ctx, d.way.Size > 0, d.fetchHere)
	release()
	if err != nil {
		return err
	}
	if d.way.unproven && !slices.ContainsFunc(d.Plan(d.o), func(w Way) bool { return w.Kind == ByChunks && !w.unproven }) {
		return errNoGain
	}
	r := source.newReader(d.ctx, d.class)
	defer r.close(context.Canceled)
	if d.localOnly {
		r.close(errChunkLost)
	}
	before, total := source.received.Load(), m.missingBytes(m.from(d.cache.DraftSize(d.o.ID, retention.Whole)))
	report := func() {
		d.lease.Progress()
		done := source.received.Load() - before
		d.report(done, max(done, total))
	}
	defer report()
	r.waiting = func(c *chunkRun) {
		source.lend(d.ctx, c)
		report()
	}
	return use(r, m)
}

// fetchParts brings the missing chunks as parts, where the object's streams find them.
func (d *objectFetch) fetchParts(r *chunkReader, m *chunkMap) (err error) {
	for i := m.nextMissing(m.from(0)); i < m.table.Len() && err == nil; i = m.nextMissing(span{i + 1, m.table.Len()}) {
		_, err = r.read(i, need{end: d.o.Size}, func() ([]byte, error) { return m.read(i, nil) })
	}
	return err
}

// assemble commits the object. It writes the draft in order, so it resumes as a plain download does.
func (d *objectFetch) assemble(r *chunkReader, m *chunkMap) (err error) {
	d.assemblies.Add(1)
	defer d.assemblies.Add(-1)
	// The object takes the place of its parts, so the quota need not have room for both.
	room, earlier := d.o.Size, m.objects()
	for _, p := range d.cache.Parts(d.o.digest()) {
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
	var buf []byte
	read := func(i int) ([]byte, error) {
		return r.read(i, need{end: d.o.Size}, func() ([]byte, error) {
			err := d.work(func() (err error) {
				buf, err = m.read(i, buf)
				return err
			})
			return buf, err
		})
	}
	// The room that was set aside is freed only once the host has sent something, or is not needed.
	rest := m.from(draft.Size())
	if i := m.nextMissing(rest); i < rest.to {
		if _, err := read(i); err != nil {
			return err
		}
	}
	err = d.space.Grow(d.ctx, 0)
	for i := rest.from; i < rest.to && err == nil; i++ {
		var data []byte
		if data, err = read(i); err == nil {
			err = cmp.Or(d.write(draft, data[draft.Size()-m.table.At(i).Offset:]), context.Cause(d.ctx))
		}
	}
	if err == nil {
		_, err = d.cache.Commit(draft, d.o.digest())
	} else if d.localOnly && rest.from == 0 {
		_ = draft.Discard() // it holds nothing new; if this fails, collection gets it
	}
	return err
}
