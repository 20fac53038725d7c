package download

import (
	"context"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/store/lease"
	"github.com/satchel/satchel/transport"
)

// A packRange is objects of one pack, in order of offset, to be read with one request.
type packRange struct {
	Objects []*Object
	Class   transport.Class

	// Wanted reports whether anyone still waits for an object from this range.
	Wanted func(i int) bool

	// Done is called for each wanted object whose bytes have all arrived.
	Done func(i int, r Result)
}

// fetchRange stores each object as soon as it is complete, so a range that is cut
// loses at most one. The error is the one that ended the request early.
func (f *fetcher) fetchRange(ctx context.Context, r packRange) error {
	from, to := 0, len(r.Objects)
	// Another loader may be bringing the same objects, or have brought them.
	if f.cache.IsShared() && r.Class >= transport.Bulk {
		ids := make([]retention.ID, len(r.Objects))
		for i, o := range r.Objects {
			ids[i] = o.ID
		}
		release, err := f.cache.ClaimRange(ctx, &f.rangeOwner, ids)
		if err != nil {
			return err
		}
		defer release()
	}
	deliverPresent := func() (all bool) {
		for from < to && f.deliverIfPresent(r, from) {
			from++
		}
		for from < to && f.deliverIfPresent(r, to-1) {
			to--
		}
		return from == to
	}
	if deliverPresent() {
		return nil
	}
	l, err := f.awaitOthersRange(ctx, r, deliverPresent)
	defer l.Release()
	if err != nil || deliverPresent() {
		return err
	}
	return f.receiveRange(ctx, r, from, to, l)
}

func (f *fetcher) deliverIfPresent(r packRange, i int) bool {
	digest := cache.Digest(r.Objects[i].ID.Key)
	present := f.cache.Has(digest)
	if present {
		f.deliver(Result{Digest: digest}, f.newReservation(r.Objects[i]), func(result Result) { r.Done(i, result) })
	}
	return present
}

// receiveRange requests r.Objects[from:to].
func (f *fetcher) receiveRange(ctx context.Context, r packRange, from, to int, l *lease.Lease) error {
	first, last := r.Objects[from], r.Objects[to-1]
	stream, err := f.host.Open(ctx, transport.Request{
		URL: first.Pack, Offset: first.PackOffset, Length: last.PackOffset + last.Stored - first.PackOffset,
		Size: first.PackSize, Verified: true, Class: func() transport.Class { return r.Class },
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	m := packReader{fetcher: f, ctx: ctx, class: r.Class, stream: stream, offset: first.PackOffset}
	for i := from; i < to; i++ {
		o := r.Objects[i]
		file, err := m.next(o)
		if err != nil {
			return err
		}
		l.Progress()
		if r.Wanted(i) {
			m.store(o, file, func(result Result) { r.Done(i, result) })
		}
	}
	return nil
}

// A packReader cuts a stream into objects.
type packReader struct {
	*fetcher
	ctx    context.Context
	class  transport.Class
	stream io.Reader

	offset  int64  // in the pack, of unread[0]
	unread  []byte // part of buf
	buf     []byte
	decoded []byte
	worked  int // bytes hashed since the last yield
}

// next returns the file of the next object. It is valid until the next call.
func (m *packReader) next(o *Object) ([]byte, error) {
	gap := int(o.PackOffset - m.offset)
	end := gap + int(o.Stored)
	if have := len(m.unread); have < end {
		if size := max(end, 64<<10); len(m.buf) < size {
			m.buf = make([]byte, size)
		}
		copy(m.buf, m.unread)
		n, err := io.ReadAtLeast(m.stream, m.buf[have:], end-have)
		if err != nil {
			return nil, err
		}
		m.unread = m.buf[:have+n]
	}
	file := m.unread[gap:end]
	m.unread, m.offset = m.unread[end:], m.offset+int64(end)
	return file, nil
}

func (m *packReader) store(o *Object, file []byte, done func(Result)) {
	room := m.newReservation(o)
	defer m.holdAhead(o)()
	digest := cache.Digest(o.ID.Key)
	err := room.Grow(m.ctx, o.Size)
	if err == nil {
		err = m.compute(m.ctx, m.class, func() (err error) {
			if o.Compressed {
				if file, err = m.decompress(file, int(o.Size)); err != nil {
					return err
				}
			}
			_, err = m.cache.Put(file, digest)
			return err
		})
	}
	m.deliver(Result{digest, err}, room, done)
	// An object costs about as much as hashing a few kilobytes, however small it is.
	m.worked += len(file) + 4096
	if m.worked >= pace.Slice {
		m.worked = 0
		pace.Yield()
	}
}

func (m *packReader) decompress(file []byte, size int) (out []byte, err error) {
	m.decoded = slices.Grow(m.decoded[:0], size)
	err = m.withDecoder(func(dec *zstd.Decoder) error {
		// The capacity is the decoder's limit.
		out, err = dec.DecodeAll(file, m.decoded[:0:size])
		return err
	})
	if err != nil {
		return nil, undecodable(err)
	}
	return out, nil
}
