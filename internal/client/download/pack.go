package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"path"
	"slices"
	"sort"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

const (
	// maxRange keeps several requests in flight, and bounds what a pause wastes.
	maxRange = 1 << 20

	// A range may hold one byte that nobody wants for each gapShare that somebody does.
	gapShare = 16
)

func (t *transfer) packed() bool { return t.way.Kind == ByPack }
func (t *transfer) start() int64 { return t.way.pack.Offset }
func (t *transfer) end() int64   { return t.way.pack.Offset + t.way.Size }

func (t *transfer) piece() piece {
	return piece{stored: chunks.Span{Offset: t.start(), Size: t.way.Size}, size: t.object.Size, compressed: t.way.Form != retention.Whole}
}

// placeInPack returns the waiting objects of a transfer's pack, in order, and its place among them.
func (q *Queue) placeInPack(t *transfer) (waiting []*transfer, at int) {
	waiting = q.packs[t.way.pack.File]
	at = sort.Search(len(waiting), func(i int) bool { return waiting[i].start() >= t.start() })
	for at < len(waiting) && waiting[at] != t && waiting[at].start() == t.start() { // equal patches have one place
		at++
	}
	return waiting, at
}

// setWaitingInPack notes that a transfer has begun to wait, or has stopped.
func (q *Queue) setWaitingInPack(t *transfer, waits bool) {
	switch waiting, at := q.placeInPack(t); {
	case !t.packed():
	case waits:
		q.packs[t.way.pack.File] = slices.Insert(waiting, at, t)
	case len(waiting) == 1:
		delete(q.packs, t.way.pack.File)
	case at == 0: // as it mostly is, and so moves nothing
		q.packs[t.way.pack.File] = waiting[1:]
	default:
		q.packs[t.way.pack.File] = slices.Delete(waiting, at, at+1)
	}
}

// collectRange returns t and the neighbours of its class that one request should bring
// with it, in order, and the size of that request.
func (q *Queue) collectRange(t *transfer) ([]*transfer, int64) {
	waiting, at := q.placeInPack(t)
	members, start, end, wanted := []*transfer{t}, t.start(), t.end(), t.way.Size
	for _, step := range []int{+1, -1} {
		for i := at + step; i >= 0 && i < len(waiting); i += step {
			m := waiting[i]
			span, total := max(end, m.end())-min(start, m.start()), wanted+m.way.Size
			if span > maxRange || (span-total)*gapShare > total {
				break
			}
			if m.class == t.class && (m.start() >= end || m.end() <= start) {
				members, start, end, wanted = append(members, m), min(start, m.start()), max(end, m.end()), total
			}
		}
		slices.Reverse(members) // so that the next ones are added at the right end
	}
	return members, end - start
}

// executeRange fetches several objects with one request. Those that it does not bring go
// back into the queue, to take their next way.
func (q *Queue) executeRange(ctx context.Context, r *task) {
	err := q.fetchRange(ctx, r)
	final := isFinal(err)
	// A pack that hangs or breaks looks like a lost network. One plain object tells which it is.
	if errors.Is(err, transport.ErrOffline) && ctx.Err() == nil {
		if i := slices.IndexFunc(r.members, func(t *transfer) bool { return q.owns(r, t) }); i >= 0 {
			final = isFinal(q.executeOne(ctx, r, r.members[i]))
		}
	}
	if ctx.Err() != nil {
		return
	}
	for _, t := range r.members {
		if final {
			q.finish(r, t, Result{Err: err})
		}
		q.mu.Lock()
		if t.task == r {
			t.way = Way{Size: t.way.Size}
		}
		q.mu.Unlock()
	}
}

// packKey names the lease on a pack. Each process cuts its ranges differently, so the objects of a pack
// have one lease together. Only an urgent one has its own, and never waits for a range.
func packKey(p Place) cache.Key { return sha256.Sum256([]byte(path.Base(p.URL))) }

// fetchRange stores each object as soon as it is complete, so a range that is cut
// loses at most one. The error is the one that ended the request early.
func (q *Queue) fetchRange(ctx context.Context, r *task) (err error) {
	members, class := r.members, r.currentClass()
	// Another loader may be bringing the same objects, or have brought them.
	if q.cache.IsShared() && class >= transport.Bulk {
		ids := make([]retention.ID, len(members))
		for i, t := range members {
			ids[i] = t.object.ID
		}
		release, err := q.cache.ClaimRange(ctx, &q.rangeOwner, ids)
		if err != nil {
			return err
		}
		defer release()
	}
	deliver := func(t *transfer, put func(*retention.Reservation) error) {
		q.store(t.object, func(room *retention.Reservation) Result { return Result{t.object.digest(), put(room)} }, func(result Result) {
			if result.Err == nil || isFinal(result.Err) && ctx.Err() == nil {
				q.finish(r, t, result)
			}
		})
	}
	isPresent := func(t *transfer) bool {
		present := q.cache.Has(t.object.digest())
		if present {
			deliver(t, func(*retention.Reservation) error { return nil })
		}
		return present
	}
	allPresent := func() bool {
		for len(members) > 0 && isPresent(members[0]) {
			members = members[1:]
		}
		for len(members) > 0 && isPresent(members[len(members)-1]) {
			members = members[:len(members)-1]
		}
		return len(members) == 0
	}
	var held *processLease
	if !allPresent() && class != transport.Urgent {
		held, err = leaseAmongProcesses(ctx, q.cache.Store, packKey(members[0].way.pack), false, allPresent)
		defer held.Release()
	}
	if err != nil || allPresent() {
		return err
	}
	pieces, err := q.openPieces(ctx, members[0].way.pack.File, members[0].piece(), members[len(members)-1].piece(), r.currentClass, 0)
	if err != nil {
		return err
	}
	defer pieces.close()
	for _, t := range members {
		if err := pieces.receive(t.piece()); err != nil {
			return err
		}
		held.Progress()
		if q.owns(r, t) {
			deliver(t, func(room *retention.Reservation) error { return q.storePiece(ctx, pieces, t, room) })
		}
	}
	return nil
}

// storePiece commits the object whose file, or patch, has just been received.
func (q *Queue) storePiece(ctx context.Context, pieces *pieceReader, t *transfer, room *retention.Reservation) (err error) {
	o, p := t.object, t.piece()
	if patch := t.way.patch; patch != nil {
		var from cache.Object
		var end func(bool)
		if from, end, err = openSource(ctx, o, patch, room); err != nil {
			return err
		}
		defer func() { end(err == nil) }()
		if p.dictionary, err = from.Bytes(); err != nil {
			return err
		}
	}
	if err := room.Grow(ctx, o.Size); err != nil {
		return err
	}
	return pieces.decode(p, func(content []byte) error {
		_, err := q.cache.Put(content, o.digest())
		return err
	})
}
