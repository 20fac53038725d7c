package indexes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
)

// A record's name starts with the version of its format.
const (
	statePrefix = "v1/indexes/"
	keptPrefix  = retention.KeptPrefix
)

// state is the record that says which indexes are retained for one index URL.
type state struct {
	Current  *ref `json:"current,omitempty"`
	Pending  *ref `json:"pending,omitempty"`
	Previous *ref `json:"previous,omitempty"`
	Baked    *ref `json:"baked,omitempty"`

	Seen sightings `json:"seen,omitempty"`
}

func (st state) refs() []*ref {
	return slices.DeleteFunc([]*ref{st.Current, st.Pending, st.Previous, st.Baked}, func(r *ref) bool { return r == nil })
}

// A ref names an index in the store, and says where it came from.
type ref struct {
	Text     release.Digest `json:"text"`
	Compiled release.Digest `json:"compiled,omitzero"`
	Base     string         `json:"base"`

	// These are fingerprints, and are empty for a baked index.
	URL   string `json:"url,omitempty"`   // the profile's
	From  string `json:"from,omitempty"`  // the one that served, which may be another language's
	Asker string `json:"asker,omitempty"` // that one with its signature, and the headers

	Head         []byte `json:"head,omitempty"`
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"lastModified,omitempty"`
}

// An edition is an index on the shelf. Its fields are guarded by the shelf's lock.
type edition struct {
	*view.Snapshot // nil for a previous index that nothing has needed
	ref            ref
	head           *release.Head

	text  []byte    // until it is saved
	pages io.Closer // until the compiled form is loaded
}

func (e *edition) isDev() bool { return e != nil && e.head != nil && e.head.Dev }

func (e *edition) info() (Info, bool) {
	if e == nil {
		return Info{}, false
	}
	return Info{e.Snapshot, e.head}, true
}

func readState(st *retention.Stock, name string) (s state, raw []byte) {
	raw, err := st.Record(name)
	if err != nil || json.Unmarshal(raw, &s) != nil {
		return state{}, nil // the next refresh brings the index again
	}
	return s, raw
}

// parseEdition makes an edition of an index's text.
func parseEdition(text []byte, r ref) (*edition, error) {
	x, err := index.Parse(text)
	if err != nil {
		return nil, err
	}
	r.Compiled = release.Digest{}
	e := newEdition(x, r)
	e.text = text
	return e, nil
}

func newEdition(x *index.Index, r ref) *edition {
	e := &edition{ref: r, Snapshot: &view.Snapshot{Index: x, Digest: cache.Digest(r.Text), Base: view.BaseOf(r.Base)}}
	if r.Head != nil {
		e.head, _ = release.DecodeHead(r.Head) // it was decoded before it was stored
	}
	return e
}

// openEdition opens a stored index, without reading more of it than it must. The
// caller must load it.
func openEdition(st *retention.Stock, r ref) (*edition, error) {
	if o, err := st.Open(cache.Digest(r.Compiled)); err == nil {
		if x, err := index.OpenCompiled(o, o.Size()); err == nil {
			e := newEdition(x, r)
			e.pages = o
			return e, nil
		}
		_ = o.Close()
	}
	return reparse(st, r)
}

func reparse(st *retention.Stock, r ref) (*edition, error) {
	text, err := st.ReadAll(cache.Digest(r.Text))
	if err != nil {
		return nil, fmt.Errorf("read the cached index: %w", err)
	}
	return parseEdition(text, r)
}

// load pages an edition in. If its compiled form is damaged, it returns another.
func (e *edition) load(st *retention.Stock) (*edition, error) {
	if e.pages == nil {
		return e, nil
	}
	err := e.Index.Load()
	_ = e.pages.Close()
	if e.pages = nil; err != nil {
		return reparse(st, e.ref)
	}
	return e, nil
}

// loadEdition returns a stored index, whole.
func loadEdition(st *retention.Stock, r ref) (*edition, error) {
	e, err := openEdition(st, r)
	if err != nil {
		return nil, err
	}
	return e.load(st)
}

func (s *Shelf) saveOrLog() {
	if err := s.save(); err != nil {
		s.opts.Log.Warn("the index could not be saved", "error", err)
	}
}

// Sync makes the indexes, and everything stored so far, durable.
func (s *Shelf) Sync() error { return errors.Join(s.save(), s.opts.Supply.Stock.Sync()) }

// keepSaved puts back what damage has taken, for a game that never gets to Close.
func (s *Shelf) keepSaved() {
	for workers.Sleep(s.group.Context(), time.Minute, nil) {
		s.saveOrLog()
	}
}

// checkStored reads the current index's compiled form through. If it is damaged the
// store forgets it, and the next save writes it again.
func (s *Shelf) checkStored() {
	var compiled cache.Digest
	s.mu.Lock()
	if s.current != nil {
		compiled = cache.Digest(s.current.ref.Compiled)
	}
	s.mu.Unlock()
	if o, err := s.opts.Supply.Stock.Open(compiled); err == nil {
		_, _ = io.Copy(io.Discard, io.NewSectionReader(o, 0, o.Size()))
		_ = o.Close() // only read
	}
}

// save writes whatever of the shelf's state the store lacks.
func (s *Shelf) save() error { return errors.Join(s.saveIndexes(), s.opts.Supply.Stock.Mend()) }

// saveIndexes stores the indexes, then pins them, then names them in the state record. A
// development server's index is never saved, so it cannot displace a real one.
func (s *Shelf) saveIndexes() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	editions := []*edition{s.current, s.pending, s.previous, s.baked}
	st, dev := state{Seen: s.seen}, s.current.isDev()
	s.mu.Unlock()
	if dev {
		return nil
	}
	var pins []retention.ID
	for i, slot := range []**ref{&st.Current, &st.Pending, &st.Previous, &st.Baked} {
		if editions[i] != nil {
			r, unhold, err := s.store(editions[i])
			defer unhold()
			if err != nil {
				return fmt.Errorf("save the index: %w", err)
			}
			*slot, pins = &r, append(pins, retention.ByDigest(r.Text), retention.ByDigest(r.Compiled))
		}
	}
	record, err := json.Marshal(st)
	if err != nil || len(pins) == 0 {
		return err
	}
	store := s.opts.Supply.Stock
	// The record is compared with the store's, which damage may have taken since.
	last, old := readState(store, statePrefix+s.owner)
	if bytes.Equal(record, old) {
		s.saved = record
		return store.SetPins(retention.IndexPins, s.owner, pins, false)
	}
	if old != nil && bytes.Equal(record, s.saved) {
		return nil // another loader has written since
	}
	if err := errors.Join(store.SetPins(retention.IndexPins, s.owner, pins, false), store.SetRecord(statePrefix+s.owner, record)); err != nil {
		return fmt.Errorf("save the index: %w", err)
	}
	s.saved = record
	// An index that has left the shelf is no asset, and would only pile up.
	var dropped []cache.Digest
	for _, r := range last.refs() {
		dropped = append(dropped, cache.Digest(r.Text), cache.Digest(r.Compiled))
	}
	return store.DeleteUnpinned(dropped)
}

// store puts an edition's two forms into the store, where they are not yet. It holds
// them until unhold, since the quota could take them before they are pinned.
func (s *Shelf) store(e *edition) (_ ref, unhold func(), _ error) {
	store := s.opts.Supply.Stock
	s.mu.Lock()
	r, text := e.ref, e.text
	s.mu.Unlock()
	holds := []func(){store.HoldFirmly(cache.Digest(r.Text), cache.Digest(r.Compiled))}
	unhold = func() {
		for _, release := range holds {
			release()
		}
	}
	if text != nil && !store.Has(cache.Digest(r.Text)) {
		if _, err := store.Put(text, cache.Digest(r.Text)); err != nil {
			return r, unhold, err
		}
	}
	if e.Snapshot != nil && !store.Has(cache.Digest(r.Compiled)) {
		compiled, err := e.Index.Compiled()
		if err != nil {
			return r, unhold, nil //nolint:nilerr // it is damaged, and finishLoading replaces it
		}
		d := cache.Digest(sum(compiled))
		holds = append(holds, store.HoldFirmly(d))
		if _, err := store.Put(compiled, d); err != nil {
			return r, unhold, err
		}
		r.Compiled = release.Digest(d)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e.ref.Compiled, e.text = r.Compiled, nil
	return e.ref, unhold, nil
}
