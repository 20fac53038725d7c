package indexes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/cache"
	http "github.com/satchel/satchel/internal/base/slimhttp"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// A remote fetches heads and indexes from the host. Each call is given the set's state.
type remote struct {
	credentials string
	randomID    string // for a player who has no other
	answered    func() // called when an answer with a head or an index begins to arrive

	host    Host
	locator Locator
	cache   *retention.Cache
	log     *slog.Logger
}

// fetch asks the host for its index. It returns nil if the head is stale, and
// a revision that is not loaded if the index has been set aside.
func (rm *remote) fetch(ctx context.Context, st state) (*revision, error) {
	locations, err := st.address.locations(st.profile)
	for _, at := range locations {
		o := origin{
			URL: locations[0].id, From: at.id, Asker: fingerprint(at.url + rm.credentials),
			Base: view.BaseOf(at.url).String(), Binary: st.binary(), Client: st.profile.ClientVersion,
		}
		last := cmp.Or(st.pending, st.current)
		request := transport.Request{URL: st.offerBase(at.url), Fresh: true, NoHTML: true, Unless: rm.validators(st, last, o)}
		text, validators, getErr := rm.get(ctx, st, request, rm.answered)
		o.ETag, o.LastModified = validators.ETag, validators.LastModified
		switch {
		case getErr == nil && release.LooksLikeHead(text):
			return rm.followHead(ctx, st, at, text, o)
		case getErr == nil:
			return rm.takeIndex(st, text, o)
		case errors.Is(getErr, transport.ErrNotModified) && request.Unless != transport.Validators{}:
			o.Text, o.Head, o.ETag, o.LastModified = last.origin.Text, last.origin.Head, last.origin.ETag, last.origin.LastModified
			return &revision{last.content, o, last.head}, nil
		case !errors.Is(getErr, transport.ErrNotFound):
			return nil, getErr
		}
		err = cmp.Or(err, getErr)
	}
	return nil, err
}

// takeIndex makes a revision of an index that came without a head.
func (rm *remote) takeIndex(st state, text []byte, o origin) (r *revision, err error) {
	o.Text = sum(text)
	if r = st.known(o); r == nil {
		r, err = parse(text, o)
	}
	if err == nil && st.trust.hasKeys() {
		return nil, fmt.Errorf("%w: the URL gives an index with no signature, and this client has a public key", ErrUntrusted)
	}
	return r, err
}

// known returns a revision for an index that need not be read, since it is in memory or set aside, or else nil.
func (st state) known(o origin) *revision {
	c := st.find(o)
	if c == nil && st.current != nil && st.verdicts.hasSetAside(o.Text.String()) {
		c = new(content)
	}
	if c == nil {
		return nil
	}
	return newRevision(c, o)
}

// followHead makes a revision of the index that a head names. It returns nil if the head is stale.
func (rm *remote) followHead(ctx context.Context, st state, at location, text []byte, o origin) (*revision, error) {
	head, err := release.DecodeHead(text)
	if err != nil {
		return nil, err
	}
	if accept, err := st.trust.accepts(head, at, st, time.Now()); !accept {
		if err == nil {
			rm.log.Info("the host's head is older than the baked one or the last one", "release", head.Sequence)
		}
		return nil, err
	}
	object, err := rm.indexFor(head, st.profile)
	if err != nil {
		return nil, err
	}
	o.Text, o.Head = object.SHA256, text
	// Two heads of one second have the same date and, on nginx, the same ETag. A young
	// head may be the first of two such.
	if head.Dev || time.Since(head.Published) < time.Minute && o.validatesByDate() {
		o.ETag, o.LastModified = "", ""
	}
	if head.Dev && len(head.Edits) > 0 {
		return st.applyEdits(head.Edits, o)
	}
	if r := st.known(o); r != nil {
		return r, nil
	}
	if text, err = rm.getIndex(ctx, st, object, view.BaseOf(at.url), head.Dev); err != nil {
		return nil, err
	}
	return parse(text, o)
}

func (rm *remote) getIndex(ctx context.Context, st state, o release.Object, base view.Base, dev bool) ([]byte, error) {
	if !dev || o.Compressed() {
		return rm.locator.ReadIndex(ctx, o, base, st.fetchClass())
	}
	// A development server's index is never saved, so it need not pass through the cache.
	text, _, err := rm.get(ctx, st, transport.Request{URL: base.Resolve(o.File().Path), Size: o.Size, Verified: true}, func() {})
	if err == nil && sum(text) != o.SHA256 {
		err = fmt.Errorf("the index: %w", cache.ErrCorrupt)
	}
	return text, err
}

// fetchClass is the priority of heads and indexes. It is urgent while every request waits.
func (st state) fetchClass() transport.Class {
	if st.current == nil || st.phase == waiting && st.doubt != noDoubt {
		return transport.Urgent
	}
	return transport.Normal
}

// validators returns those of the last answer from a URL, if its index is still the right one.
func (rm *remote) validators(st state, last *revision, asking origin) transport.Validators {
	if last == nil || last.origin.URL != asking.URL || last.origin.From != asking.From {
		return transport.Validators{}
	}
	if last.head != nil {
		if o, err := rm.indexFor(last.head, st.profile); err != nil || o.SHA256 != last.origin.Text {
			return transport.Validators{}
		}
	}
	// Other credentials may be another player's, whose index has the same date.
	if last.origin.Asker != asking.Asker && last.origin.validatesByDate() {
		return transport.Validators{}
	}
	return transport.Validators{ETag: last.origin.ETag, LastModified: last.origin.LastModified}
}

// validatesByDate reports whether the validators depend on the file's date, and not on its content.
func (o origin) validatesByDate() bool {
	modified, err := http.ParseTime(o.LastModified)
	return o.ETag == "" || err == nil && strings.Contains(o.ETag, strconv.FormatInt(modified.Unix(), 16))
}

// answers reports whether the host can be reached.
func (rm *remote) answers(ctx context.Context, st state) bool {
	_, _, err := rm.get(ctx, st, transport.Request{URL: st.address.first(st.profile).url, Fresh: true, Attempts: 1}, func() {})
	return !isOffline(err)
}
