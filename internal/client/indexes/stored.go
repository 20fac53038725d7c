package indexes

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
)

// A record's name starts with the version of its format.
const statePrefix = "v1/indexes/"

// A storedState is the record that says which indexes the cache retains for one index URL.
type storedState struct {
	Current  *storedIndex `json:"current,omitempty"`
	Pending  *storedIndex `json:"pending,omitempty"`
	Previous *storedIndex `json:"previous,omitempty"`
	Baked    *storedIndex `json:"baked,omitempty"`

	Accepted acceptedHeads `json:"seen,omitempty"`
}

// A storedIndex names the two objects that hold an index: its text, and its compiled form.
type storedIndex struct {
	origin
	Compiled release.Digest `json:"compiled,omitzero"`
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

func (st storedState) indexes() []*storedIndex {
	return slices.DeleteFunc([]*storedIndex{st.Current, st.Pending, st.Previous, st.Baked}, func(x *storedIndex) bool { return x == nil })
}

func (st storedState) objects() (all []cache.Digest) {
	for _, x := range st.indexes() {
		all = append(all, cache.Digest(x.Text), cache.Digest(x.Compiled))
	}
	return all
}

// unread returns a revision that only names the index. Nothing is read from the cache.
func (x storedIndex) unread() *revision {
	return &revision{content: &content{compiled: cache.Digest(x.Compiled)}, origin: x.origin}
}

// open returns a revision that reads the pages of the index as lookups need them. The
// caller must load it, or close its pages.
func (x storedIndex) open(c *retention.Cache) (*revision, error) {
	compiled := cache.Digest(x.Compiled)
	if o, err := c.Open(compiled); err == nil {
		if opened, err := index.OpenCompiled(o, o.Size()); err == nil {
			return newRevision(&content{Snapshot: newSnapshot(opened, x.origin), compiled: compiled, pages: o}, x.origin), nil
		}
		_ = o.Close()
	}
	return parseStored(c, x.origin)
}

func parseStored(c *retention.Cache, o origin) (*revision, error) {
	text, err := c.ReadAll(cache.Digest(o.Text))
	if err != nil {
		return nil, fmt.Errorf("read the cached index: %w", err)
	}
	return parse(text, o)
}

// load returns a revision with all of its index in memory. That is r, unless r was unread
// or its compiled form is damaged.
func (r *revision) load(c *retention.Cache) (_ *revision, err error) {
	if !r.isLoaded() {
		if r, err = (storedIndex{r.origin, release.Digest(r.compiled)}).open(c); err != nil {
			return nil, err
		}
	}
	if r.pages == nil {
		return r, nil
	}
	err = r.Index.Load()
	r.closePages()
	if err != nil {
		return parseStored(c, r.origin)
	}
	return r, nil
}

func (c *content) closePages() {
	if c.pages != nil {
		_ = c.pages.Close() // only read
		c.pages = nil
	}
}
