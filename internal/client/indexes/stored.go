package indexes

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// A record's name starts with the version of its format, and ends with its owner.
const (
	statePrefix    = "v1/indexes/"
	verdictsPrefix = "v1/verdicts/"
)

// A storedState is the record that says which indexes the cache retains for one index URL.
type storedState struct {
	Current  *storedIndex `json:"current,omitempty"`
	Pending  *storedIndex `json:"pending,omitempty"`
	Previous *storedIndex `json:"previous,omitempty"`
	Baked    *storedIndex `json:"baked,omitempty"`
	Aside    *storedIndex `json:"aside,omitempty"`
	Other    *storedIndex `json:"other,omitempty"`

	Accepted acceptedHeads `json:"seen,omitempty"`
}

// A storedIndex names the two objects that hold an index: its text, and its compiled form.
type storedIndex struct {
	origin
	Compiled release.Digest `json:"compiled,omitzero"`

	// Parts are the texts of its locked bundles' parts, as far as there have been keys.
	Parts []release.Digest `json:"parts,omitempty"`
}

// readState returns the zero value if the record is lost. The next refresh brings the index again.
func readState(c *retention.Cache, name string) (st storedState, raw []byte) {
	raw, err := c.Record(name)
	if err == nil {
		err = json.Unmarshal(raw, &st)
	}
	if err != nil {
		return storedState{}, nil
	}
	return st, raw
}

// slots is in the order of [slots.all].
func (st *storedState) slots() []**storedIndex {
	return []**storedIndex{&st.Current, &st.Pending, &st.Previous, &st.Baked, &st.Aside, &st.Other}
}

func (st storedState) unread() slots {
	return slots{st.Current.unread(), st.Pending.unread(), st.Previous.unread(), st.Baked.unread(), st.Aside.unread(), st.Other.unread()}
}

func (st storedState) objects() (all []cache.Digest) {
	for _, x := range st.slots() {
		if *x != nil {
			all = append(all, cache.Digest((*x).Text), cache.Digest((*x).Compiled))
			for _, part := range (*x).Parts {
				all = append(all, cache.Digest(part))
			}
		}
	}
	return all
}

// unread returns a revision that only names the index, or nil for nil. Nothing is read from the cache.
func (x *storedIndex) unread() *revision {
	if x == nil {
		return nil
	}
	c := &content{compiled: cache.Digest(x.Compiled)}
	for _, part := range x.Parts {
		c.parts = append(c.parts, storedPart{digest: cache.Digest(part)})
	}
	return newRevision(c, x.origin)
}

// openCompiled returns a revision that reads the pages of its index as lookups need them, unless
// r has its index already. The caller must load it, or close its pages.
func (r *revision) openCompiled(c *retention.Cache) (*revision, bool) {
	if r.isLoaded() {
		return r, true
	}
	o, err := c.Open(r.compiled)
	if err != nil {
		return nil, false
	}
	x, err := index.OpenCompiled(o, o.Size())
	if err != nil {
		_ = o.Close() // only read
		return nil, false
	}
	return &revision{&content{Snapshot: newSnapshot(x, r.origin), compiled: r.compiled, pages: o}, r.origin, r.head}, true
}

// load returns a revision with all of its index in memory. That is r, unless r was unread
// or its compiled form is damaged.
func (r *revision) load(c *retention.Cache) (*revision, error) {
	if opened, ok := r.openCompiled(c); ok {
		defer opened.closePages()
		if opened.pages == nil || opened.Index.Load() == nil {
			return opened, nil
		}
	}
	text, err := c.ReadAll(cache.Digest(r.origin.Text))
	if err != nil {
		return nil, fmt.Errorf("read the cached index: %w", err)
	}
	return parse(text, r.origin)
}

func (r *revision) closePages() {
	if r != nil && r.pages != nil {
		_ = r.pages.Close() // only read
		r.pages = nil
	}
}

// Stored returns the indexes that any state record in the cache names.
func Stored(c *retention.Cache) (all []*view.Snapshot, _ error) {
	names, err := c.ListRecords(statePrefix)
	for _, name := range names {
		stored, _ := readState(c, name)
		for _, r := range stored.unread().all() {
			if r == nil {
				continue
			}
			// An index that is lost retains nothing. Any other failure must not look like that.
			if r, err := r.load(c); err == nil {
				all = append(all, r.Snapshot)
			} else if !errors.Is(err, cache.ErrMissing) {
				return nil, err
			}
		}
	}
	return all, err
}

// Forget deletes the records of every index URL, and the keys of locked bundles.
func Forget(c *retention.Cache) error {
	return errors.Join(c.DeleteRecords(statePrefix), c.DeleteRecords(verdictsPrefix), c.ForgetKeys())
}
