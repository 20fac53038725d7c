package indexes

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
)

// Parsing a whole index at each save would take longer the larger the game is. So a game
// tells a development server which of its indexes it has parsed. The head may then name
// that index again, with a list of the variants that have been edited since.

// editable returns the last index that was parsed, if a development server gave it.
func (st state) editable() *content {
	latest := cmp.Or(st.pending, st.current)
	if !latest.isDev() {
		return nil
	}
	return cmp.Or(latest.unedited, latest.content)
}

// offerBase adds the digest of the editable index, if there is one, to a head's URL.
func (st state) offerBase(headURL string) string {
	if base := st.editable(); base != nil {
		return withParameter(headURL, release.BaseParameter, base.Digest.String())
	}
	return headURL
}

// withParameter adds to a URL's query. Neither name nor value may need escaping.
func withParameter(address, name, value string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address // the transport says what is wrong with it
	}
	if u.RawQuery != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += name + "=" + value
	return u.String()
}

// applyEdits makes a revision of the editable index, which o names, with edits applied.
func (st state) applyEdits(edits []release.Edit, o origin) (*revision, error) {
	base := st.editable()
	if base == nil || release.Digest(base.Digest) != o.Text {
		return nil, errors.New("the head has edits to an index that this game did not offer")
	}
	list, _ := json.Marshal(edits) // strings and numbers always encode
	o.Text = release.Sum(append(list, o.Text[:]...))
	if known := st.find(o); known != nil {
		return newRevision(known, o), nil
	}
	compiled, err := base.Index.Compiled()
	if err != nil {
		return nil, err
	}
	edited, err := table.Edited(compiled, edits)
	if err != nil {
		return nil, err
	}
	x, err := index.OpenCompiled(edited, int64(len(compiled)))
	if err != nil {
		return nil, err
	}
	return newRevision(&content{Snapshot: newSnapshot(x, o), unedited: base}, o), nil
}
