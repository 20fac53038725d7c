package download

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

// fetchWhole downloads an object whose digest is known and whose file is the object itself.
func (d *objectFetch) fetchWhole() error {
	draft, err := d.cache.Draft(d.o.ID.DraftKey(retention.Whole), d.o.Size)
	if err != nil {
		return err
	}
	defer draft.Close()
	if _, err := d.receiveAny(draft, transport.Request{Verified: true}); err != nil {
		return err
	}
	_, err = d.cache.Commit(draft, cache.Digest(d.o.ID.Key))
	return err
}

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
	if err == nil && alias.Size > syncAbove {
		_ = d.cache.Sync() // if the store cannot, the next Sync that somebody waits for says so
	}
	return alias.Digest, err
}

// receiveAny receives the object's own file under whichever spelling the host knows.
func (d *objectFetch) receiveAny(draft cache.Draft, r transport.Request) (transport.Validators, error) {
	r.URL = d.o.URL
	validators, err := d.receive(draft, r, d.o.Size, 0)
	for _, r.URL = range d.o.Spellings {
		if !errors.Is(err, transport.ErrNotFound) {
			break
		}
		if v, other := d.receive(draft, r, d.o.Size, 0); !errors.Is(other, transport.ErrNotFound) {
			validators, err = v, other
		}
	}
	return validators, err
}

// receive completes a draft from a file of that size, or of -1. extra is the room
// that the object will need besides.
func (d *objectFetch) receive(draft cache.Draft, r transport.Request, size, extra int64) (transport.Validators, error) {
	var none transport.Validators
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
	r.Offset, r.Size, r.Class, r.SkipHosts = draft.Size(), max(size, 0), d.Class, d.skipHosts
	if d.o.Optional {
		r.Attempts = 1
	}
	stream, err := d.host.Open(d.ctx, r)
	if err == nil {
		defer stream.Close()
		err = d.copyToDraft(draft, stream, r.Verified, size)
	}
	if err == nil && size >= 0 && draft.Size() != size {
		err = fmt.Errorf("%w: it has %d bytes, and the index says %d", transport.ErrMismatch, draft.Size(), size)
	}
	if errors.Is(err, transport.ErrMismatch) {
		return none, errors.Join(fmt.Errorf("%w: %w", cache.ErrCorrupt, err), draft.Reset(""))
	}
	if err != nil {
		return none, err
	}
	return stream.Validators(), nil
}
