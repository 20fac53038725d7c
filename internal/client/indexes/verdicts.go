package indexes

import (
	"encoding/json"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

const (
	// maxTrials is how many runs may end on an index without confirming it. One or two may
	// have been a player who quit at once.
	maxTrials = 3

	// maxOtherBinaries bounds the record. It leaves room for a few versions that share a cache.
	maxOtherBinaries = 3
)

// verdicts is the record of what games have said about one URL's indexes. It is never changed in place.
type verdicts struct {
	Confirmed release.Digest `json:"confirmed,omitzero"` // the last that was
	judgement
	Others []judgement `json:"others,omitempty"`
}

// A judgement holds for one binary, because another may cope with an index.
type judgement struct {
	Binary    string           `json:"binary,omitempty"`
	Candidate release.Digest   `json:"candidate,omitzero"`
	Starts    int              `json:"starts,omitempty"` // on Candidate, none of which confirmed it
	SetAside  []release.Digest `json:"setAside,omitempty"`
}

// decodeVerdicts returns none for a record that is absent.
func decodeVerdicts(data []byte) (v verdicts) {
	_ = json.Unmarshal(data, &v) // any other was verified, and we wrote it
	return v
}

// of returns the verdicts with a binary's judgement in front.
func (v verdicts) of(binary string) verdicts {
	all := append([]judgement{v.judgement}, v.Others...)
	v.judgement, v.Others = judgement{Binary: binary}, nil
	for _, j := range all {
		if j.Binary == binary {
			v.judgement = j
		} else if j.Binary != "" && len(v.Others) < maxOtherBinaries {
			v.Others = append(v.Others, j)
		}
	}
	return v
}

func (j judgement) hasSetAside(id string) bool {
	return slices.ContainsFunc(j.SetAside, func(d release.Digest) bool { return d.String() == id })
}

// A ruling is one change to the verdicts. The record is changed by applying rulings to it, and
// never by replacing it, so that processes do not lose each other's. Applying one twice does no harm.
type ruling struct {
	kind  rulingKind
	index release.Digest
	runs  int
}

type rulingKind int

const (
	try        rulingKind = iota // runs count against the index from now on
	failTrials                   // that many in all have ended without confirming it
	confirm
	setAside
	pardon // the host has a release with other content, so what was set aside may come back
)

func (v verdicts) with(r ruling) verdicts {
	others := slices.DeleteFunc(slices.Clone(v.SetAside), func(d release.Digest) bool { return d == r.index })
	switch r.kind {
	case try:
		if v.Candidate != r.index {
			v.Candidate, v.Starts = r.index, 0
		}
	case failTrials:
		if v.Candidate == r.index {
			v.Starts = max(v.Starts, r.runs)
		}
	case confirm:
		v.Confirmed, v.Candidate, v.Starts, v.SetAside = r.index, release.Digest{}, 0, others
	case setAside:
		v.SetAside = slices.Concat(others, []release.Digest{r.index})
		if v.Candidate == r.index {
			v.Candidate, v.Starts = release.Digest{}, 0
		}
	case pardon:
		v.SetAside = nil
	}
	return v
}
