package indexes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// An opening is an index with the parts of its locked bundles, as far as there are keys.
type opening struct {
	keyless *view.Snapshot // with those whose keys the index publishes
	shown   *view.Snapshot // and those that this run has unlocked: what the game sees
	whole   *view.Snapshot // and those that earlier runs have: what is kept and updated
}

// opening returns what has been opened of a loaded index.
func (c *content) opening() opening {
	if o := c.opened.Load(); o != nil {
		return *o
	}
	return opening{c.Snapshot, c.Snapshot, c.Snapshot}
}

func (c *content) shown() *view.Snapshot { return c.opening().shown }
func (c *content) whole() *view.Snapshot { return c.opening().whole }

// keyTo returns a lock's key, if there is one, and whether the game may see the bundle.
func (s *Set) keyTo(l release.Lock) (key seal.Key, known, shown bool) {
	if key, ok := seal.Fit(l, s.copyOfState().secrets...); ok {
		return key, true, true
	}
	key, known = s.cache.KeyTo(l)
	return key, known, false
}

// unopened returns the locks of a revision that have a key, and whose parts it lacks.
func (s *Set) unopened(r *revision) []release.Lock {
	if !r.isLoaded() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Locks()), func(l release.Lock) bool {
		_, known, _ := s.keyTo(l)
		return !known || r.whole().Part(l) != nil
	})
}

// open downloads the parts of some of a revision's locks, unless they are cached, and then joins what there is.
func (s *Set) open(ctx context.Context, r *revision, locks []release.Lock, class transport.Class) (err error) {
	if !r.isLoaded() || len(r.Locks()) == 0 {
		return nil
	}
	texts := map[cache.Digest][]byte{}
	for _, l := range locks {
		key, _, _ := s.keyTo(l)
		entry, partErr := key.OpenEntry(l)
		var text []byte
		if partErr == nil {
			text, partErr = s.remote.locator.ReadIndex(ctx, entry.Object, r.Base, class, seal.Files{Key: key, Names: entry.Sealed})
		}
		if partErr != nil {
			err = errors.Join(err, fmt.Errorf("the index of locked bundle %q: %w", l.Bundle, partErr))
		} else {
			texts[cache.Digest(entry.SHA256)] = text
		}
	}
	s.turn.Lock()
	before := r.opening()
	err = errors.Join(err, s.join(r, texts))
	s.turn.Unlock()
	if r.opening() != before {
		s.post(partsJoined{})
	}
	return err
}

// join brings a loaded revision's opening up to date, from some texts and from the cache. The caller holds the turn.
func (s *Set) join(r *revision, texts map[cache.Digest][]byte) (err error) {
	old := r.opening()
	var keyless, shown, whole []*view.Part
	for _, l := range r.Locks() {
		key, known, visible := s.keyTo(l)
		p := old.whole.Part(l)
		if p == nil && known {
			var partErr error
			p, partErr = s.readPart(r, l, key, texts)
			err = errors.Join(err, partErr)
		}
		if p == nil {
			continue
		}
		if whole = append(whole, p); visible {
			shown = append(shown, p)
		}
		if l.IsOpen() {
			keyless = append(keyless, p)
		} else if visible {
			s.logFailure(s.cache.RememberKey(key))
		}
	}
	var o opening
	with := func(parts []*view.Part) *view.Snapshot {
		for _, made := range []*view.Snapshot{old.keyless, old.shown, old.whole, o.keyless, o.shown} {
			if made != nil && slices.Equal(made.Parts, parts) {
				return made
			}
		}
		made, mergeErr := r.With(parts, o.keyless)
		err = errors.Join(err, mergeErr)
		return cmp.Or(made, r.Snapshot)
	}
	o.keyless = with(keyless)
	o.shown = with(shown)
	o.whole = with(whole)
	r.opened.Store(&o)
	return err
}

// joinRemembered opens what another process has unlocked meanwhile, so that this one's pins do not leave
// it out. The caller holds the turn.
func (s *Set) joinRemembered() {
	if st := s.copyOfState(); st.phase != reading && len(s.unopened(st.current)) > 0 {
		s.logFailure(s.join(st.current, nil))
		s.post(partsJoined{})
	}
}

// readPart returns nil if neither the texts nor the cache have the part.
func (s *Set) readPart(r *revision, l release.Lock, key seal.Key, texts map[cache.Digest][]byte) (p *view.Part, _ error) {
	entry, err := key.OpenEntry(l)
	digest := cache.Digest(entry.SHA256)
	if text := texts[digest]; text != nil {
		p, err = view.ParsePart(l, key, digest, text)
	} else if err == nil {
		p, err = view.CachedPart(s.cache, l, key)
	}
	if p != nil {
		r.parts = append(r.parts, storedPart{digest, texts[digest]})
	}
	if errors.Is(err, cache.ErrMissing) {
		return nil, nil
	}
	return p, err
}

// openFetched completes the index that the host has named, and the current one. The host may have pruned that one's parts.
func (s *Set) openFetched(ctx context.Context, st state, named *revision) error {
	needed := cmp.Or(named, st.current)
	err := s.open(ctx, needed, s.unopened(needed), st.fetchClass())
	if err == nil && st.current != nil && st.current.content != needed.content {
		_ = s.open(ctx, st.current, s.unopened(st.current), st.fetchClass())
	}
	return err
}

// Unlock shows the game the bundles that a secret fits, in this index and in later ones. If the
// current index cannot do that, it asks the host for a newer one.
func (s *Set) Unlock(ctx context.Context, secret seal.Secret) error {
	if _, err := s.View(ctx, view.Selection{}); err != nil {
		return err
	}
	defer workers.ReleaseSlot(ctx)()
	err := s.unlock(ctx, secret)
	if errors.Is(err, seal.ErrWrongKey) || errors.Is(err, transport.ErrNotFound) {
		st := s.post(refreshRequested{})
		number := st.requested
		if err := s.await(ctx, func(now state, _ endRefresh) bool { st = now; return st.fetched >= number }); err != nil {
			return err
		}
		if err = s.unlock(ctx, secret); errors.Is(err, seal.ErrWrongKey) && st.fetchErr != nil {
			err = fmt.Errorf("the key may be for a newer release, which could not be had: %w", st.fetchErr)
		}
	}
	if err == nil {
		s.logFailure(s.Sync()) // the next run may be offline
	}
	return err
}

func (s *Set) unlock(ctx context.Context, secret seal.Secret) error {
	fitting := func(r *revision) []release.Lock {
		if !r.isLoaded() {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(r.Locks()), func(l release.Lock) bool { return secret.KeyFor(l.Bundle).ID() != l.KeyID })
	}
	for {
		st := s.copyOfState()
		switch {
		case st.shown().isDev(): // it serves its source folder in the open
			return nil
		case len(fitting(st.shown()))+len(fitting(st.pending)) == 0:
			return fmt.Errorf("%w: it fits no locked bundle of this release", seal.ErrWrongKey)
		}
		s.post(keyGiven{secret})
		open := func(r *revision, locks []release.Lock) error {
			err := s.open(ctx, r, slices.DeleteFunc(locks, func(l release.Lock) bool { return r.whole().Part(l) != nil }), transport.Urgent)
			if !slices.ContainsFunc(fitting(r), func(l release.Lock) bool { return r.shown().Part(l) == nil }) {
				return nil // what else has failed is not this key's
			}
			return err
		}
		isNew := len(s.unopened(st.shown())) > 0
		err := open(st.shown(), fitting(st.shown()))
		if locks := fitting(st.pending); len(locks) > 0 && (len(fitting(st.shown())) == 0 || errors.Is(err, transport.ErrNotFound)) {
			err = open(st.pending, locks)
		}
		for _, r := range st.all() {
			_ = s.open(ctx, r, nil, transport.Urgent) // a refresh or a preparation brings what is not cached
		}
		if isNew && err == nil && st.unconfirmed() { // the game may go back to that index, unless the host has pruned it
			_ = s.open(ctx, st.previous, s.unopened(st.previous), transport.Urgent)
		}
		if s.copyOfState().shown().sameAs(st.shown()) || ctx.Err() != nil {
			return err
		}
	}
}

// WithRememberedKeys returns a view that also has the bundles which only earlier runs have unlocked.
func (s *Set) WithRememberedKeys(v *view.View) *view.View {
	if r := s.copyOfState().withText(release.Digest(v.Digest)); r.isLoaded() && r.whole() != v.Snapshot {
		return view.New(r.whole(), v.Setting)
	}
	return v
}
