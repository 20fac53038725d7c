package release

import (
	"slices"
	"time"
)

// BakedHead is the name of the head in a baked folder. Beside it lie its one
// index and the core objects, each uncompressed at the path that [BakedPath] gives.
const BakedHead = "head.json"

// BakedPath returns where a baked folder holds an object.
func BakedPath(d Digest) string { return "objects/" + d.String() }

// Supersedes reports whether a baked head is known to be newer than a head from the host.
//
// A later date is not enough, because a binary may be built late from old content, or by a
// machine with a wrong clock. The baked release must also have replaced the other one.
func (h *Head) Supersedes(other *Head, now time.Time) bool {
	if !h.Published.After(other.Published) || Incredible(h.Published, now) {
		return false
	}
	if h.Replaces == nil {
		return h.Sequence > other.Sequence
	}
	return !slices.ContainsFunc(other.AllRanges(), func(r Range) bool { return !slices.Contains(h.Replaces, TagOf(r.SHA256)) })
}
