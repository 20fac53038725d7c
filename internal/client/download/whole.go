package download

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

// A hashless object is found only through its alias, which a kill before the next group
// commit would lose. Above this size, that costs more than a commit of its own.
const syncAbove = 256 << 10

// fetchHashless downloads, or revalidates, an object that is known only by its URL.
func (d *objectFetch) fetchHashless() (cache.Digest, error) {
	draft, err := d.cache.Draft(d.o.ID.DraftKey(retention.Whole), d.o.Size)
	if err != nil {
		return cache.Digest{}, err
	}
	defer draft.Close()
	request := transport.Request{NoHTML: d.o.NoHTML, Fresh: d.o.Mutable, Resume: draft.Note()}
	if draft.Size() == 0 {
		request.Unless = transport.Validators{ETag: d.o.Known.ETag, LastModified: d.o.Known.LastModified}
	}
	validators, err := d.receiveAny(draft, request)
	if errors.Is(err, transport.ErrNotModified) {
		d.revalidated.Store(d.o.ID, d.o.Known.Digest)
		return d.o.Known.Digest, nil
	}
	if err != nil {
		if draft.Note() == "" {
			_ = draft.Discard() // it could never be resumed; if this fails, collection gets it
		}
		return cache.Digest{}, err
	}
	alias := retention.Alias{Size: draft.Size(), When: d.o.When}
	if d.o.Mutable {
		alias.ETag, alias.LastModified = validators.ETag, validators.LastModified
	}
	if d.quota > 0 {
		alias.Digest, d.releaseHold, err = d.cache.CommitHeld(draft)
	} else {
		alias.Digest, err = d.cache.Commit(draft, cache.Digest{})
	}
	if err != nil {
		return cache.Digest{}, err
	}
	err = d.cache.SetAlias(d.o.ID, alias)
	if err == nil && d.o.Mutable {
		d.revalidated.Store(d.o.ID, alias.Digest)
	}
	if err == nil && alias.Size > syncAbove {
		_ = d.cache.Sync() // if the store cannot, the next Sync that somebody waits for says so
	}
	return alias.Digest, err
}

// receiveAny receives the object's own file under whichever spelling the host knows.
func (d *objectFetch) receiveAny(draft cache.Draft, r transport.Request) (transport.Validators, error) {
	validators, err := d.receive(draft, d.o.File, r, 0)
	for _, url := range d.o.Spellings {
		if !errors.Is(err, transport.ErrNotFound) {
			break
		}
		if v, other := d.receive(draft, File{URL: url, Size: d.o.Size}, r, 0); !errors.Is(other, transport.ErrNotFound) {
			validators, err = v, other
		}
	}
	return validators, err
}

// receive completes a draft from a file. extra is the room that the object will need besides.
func (d *objectFetch) receive(draft cache.Draft, file File, r transport.Request, extra int64) (none transport.Validators, _ error) {
	size := file.Size
	if err := d.space.SetAside(d.ctx, max(size, 0)+extra); err != nil {
		return none, err
	}
	if size >= 0 && draft.Size() >= size {
		if r.Verified && draft.Size() == size {
			return none, d.space.Grow(d.ctx, size)
		}
		if err := draft.Reset(draft.Note()); err != nil {
			return none, err
		}
	}
	r.Offset, r.Class, r.SkipHosts = draft.Size(), d.class, d.skipHosts
	if d.o.Optional {
		r.Attempts = 1
	}
	stream, err := d.open(d.ctx, file, r)
	if err == nil {
		defer stream.Close()
		err = d.copyToDraft(draft, stream, r.Verified, size)
	}
	if err == nil && size >= 0 && draft.Size() != size {
		err = fmt.Errorf("%w: it has %d bytes, and the index says %d", transport.ErrMismatch, draft.Size(), size)
	}
	if errors.Is(err, transport.ErrMismatch) {
		return none, errors.Join(corrupt(err), draft.Reset(""))
	}
	if err != nil {
		return none, err
	}
	return stream.Validators(), nil
}

var buffers = sync.Pool{New: func() any { return new([pace.Slice]byte) }}

// A store writes whole pages quickest. So when a long file comes in large reads, what
// follows the last whole page waits for the next read.
const (
	page      = 4 << 10
	longFile  = 8 << 20
	largeRead = 64 << 10
)

// A body whose length neither the index nor the host gives may be endless. It is cut
// off at these sizes, before it has taken all of the disk or the memory.
const (
	maxUnsizedOnDisk   = 4 << 30
	maxUnsizedInMemory = 128 << 20
)

// copyToDraft copies a stream into a draft. It writes whatever has arrived at once, so that a
// killed process loses less than a page of what it had read.
func (d *objectFetch) copyToDraft(draft cache.Draft, stream *fileStream, verified bool, size int64) error {
	buf := buffers.Get().(*[pace.Slice]byte)
	defer buffers.Put(buf)
	for restarted, waiting := stream.Offset() == 0, 0; ; {
		if restarted {
			if err := restart(draft, stream, verified); err != nil {
				return err
			}
		}
		d.report(draft.Size(), stream.Size())
		n, readErr := stream.Read(buf[waiting:])
		n += waiting
		end := draft.Size() + int64(n)
		if err := d.checkLength(draft, end, size, stream.Size()); err != nil {
			return err
		}
		if err := d.space.Grow(d.ctx, max(stream.Size(), end)); err != nil {
			return err
		}
		waiting = 0
		if readErr == nil && n >= largeRead && end > longFile {
			waiting = int(end % page)
		}
		if err := d.write(draft, buf[:n-waiting]); err != nil {
			return err
		}
		copy(buf[:], buf[n-waiting:n])
		restarted = errors.Is(readErr, transport.ErrRestarted)
		switch {
		case readErr == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection, not the end
			return nil
		case readErr != nil && !restarted:
			return readErr
		}
	}
}

// restart makes a draft ready for byte 0.
func restart(draft cache.Draft, stream *fileStream, verified bool) error {
	note := stream.ResumeToken()
	if verified {
		note = draft.Note()
	}
	if draft.Size() == 0 && note == draft.Note() {
		return nil
	}
	return draft.Reset(note)
}

// checkLength stops a file that has grown to end. Either of its sizes may be -1.
func (d *objectFetch) checkLength(draft cache.Draft, end, inIndex, onHost int64) error {
	switch {
	case inIndex >= 0 && end > inIndex: // the transport takes a size of 0 for none
		return fmt.Errorf("%w: it has more than the %d bytes that the index says", transport.ErrMismatch, inIndex)
	case inIndex < 0 && onHost < 0 && end > d.maxUnsized:
		return errors.Join(fmt.Errorf(`the file goes on past %s, the limit for one of unknown length: give it a "size" in the index`,
			units.Bytes(d.maxUnsized)), draft.Reset(""))
	}
	return nil
}
