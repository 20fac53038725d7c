package indexes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// fetch asks the host for its index. It returns nil if there is nothing newer.
func (s *Shelf) fetch(ctx context.Context) (*edition, error) {
	profile := s.Profile()
	locations, err := s.opts.Address.locations(profile)
	for _, at := range locations {
		r := ref{URL: locations[0].id, From: at.id, Asker: fingerprint(at.url + s.opts.Credentials), Base: view.BaseOf(at.url).String()}
		text, validators, getErr := s.get(ctx, transport.Request{URL: at.url, Fresh: true, NoHTML: true, Unless: s.validators(r)})
		switch {
		case getErr == nil:
			r.ETag, r.LastModified = validators.ETag, validators.LastModified
			return s.follow(ctx, at.url, text, r, profile.ClientVersion)
		case errors.Is(getErr, transport.ErrNotModified):
			return nil, nil
		case !errors.Is(getErr, transport.ErrNotFound):
			return nil, getErr
		}
		err = cmp.Or(err, getErr)
	}
	return nil, err
}

// follow makes an edition of what a URL gave: an index, or a head that names one.
func (s *Shelf) follow(ctx context.Context, url string, text []byte, r ref, clientVersion string) (*edition, error) {
	if !release.LooksLikeHead(text) {
		r.Text = sum(text)
		e, err := s.known(r), error(nil)
		if e == nil {
			e, err = parseEdition(text, r)
		}
		if err == nil && len(s.opts.Keys) > 0 {
			return nil, fmt.Errorf("%w: the URL gives an index with no signature, and this client has a public key", ErrUntrusted)
		}
		return e, err
	}
	head, err := release.DecodeHead(text)
	if err != nil {
		return nil, err
	}
	if accept, err := s.accepts(head, url, s.lastSeen(r.From)); !accept {
		return nil, err
	}
	o, err := head.IndexFor(clientVersion)
	if err != nil {
		return nil, err
	}
	r.Text, r.Head = o.SHA256, text
	// Two heads of one second have the same date and, on nginx, the same ETag. A young
	// head may be the first of two such.
	if head.Dev || time.Since(head.Published) < time.Minute && madeOfTime(r) {
		r.ETag, r.LastModified = "", ""
	}
	if e := s.known(r); e != nil {
		e.head = head
		return e, nil
	}
	if text, err = s.getIndex(ctx, o, view.BaseOf(url), head.Dev); err != nil {
		return nil, err
	}
	return parseEdition(text, r)
}

// validators returns those of the last answer from a URL, if its index is still
// the right one for this client.
func (s *Shelf) validators(r ref) transport.Validators {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.pending
	if e == nil {
		e = s.current
	}
	if e == nil || e.ref.URL != r.URL || e.ref.From != r.From || e.head != nil && !s.suitsClient(e) {
		return transport.Validators{}
	}
	// Other credentials may be another player's, whose index has the same date.
	if e.ref.Asker != r.Asker && madeOfTime(e.ref) {
		return transport.Validators{}
	}
	return transport.Validators{ETag: e.ref.ETag, LastModified: e.ref.LastModified}
}

// madeOfTime reports whether validators rest on a file's date, and not on its content.
func madeOfTime(v ref) bool {
	modified, err := http.ParseTime(v.LastModified)
	return v.ETag == "" || err == nil && strings.Contains(v.ETag, strconv.FormatInt(modified.Unix(), 16))
}

// known returns an edition for r if its index is already in memory.
func (s *Shelf) known(r ref) *edition {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range []*edition{s.current, s.pending, s.previous, s.baked} {
		if e != nil && e.Snapshot != nil && e.ref.Text == r.Text && e.ref.Base == r.Base {
			r.Compiled = e.ref.Compiled
			return &edition{Snapshot: e.Snapshot, ref: r, text: e.text}
		}
	}
	return nil
}
