package release

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A Rollout gives newer indexes than the head's own to a share of the players.
type Rollout struct {
	// Percent is the share of the players who are chosen.
	Percent float64 `json:"percent"`

	// Began is the sequence of the head that started the rollout. It decides the order
	// in which players are chosen, so that each rollout starts with different ones.
	Began uint64 `json:"began"`

	// Indexes takes the place of [Head.Indexes] for those who are chosen.
	Indexes []Range `json:"indexes"`
}

// chooses gives each player a fixed point from 0 to 100, so that a wider rollout has
// all the players of a narrower one.
func (r *Rollout) chooses(player string) bool {
	sum := Sum(fmt.Appendf(nil, "satchel rollout\n%d\n%s", r.Began, player))
	point := float64(binary.BigEndian.Uint32(sum[:])) * 100 / (1 << 32)
	return player != "" && point < r.Percent
}

// ForPlayer returns the head as the player with this ID sees it: with that player's
// Indexes, and no Rollout. The empty ID is never chosen. The result verifies as h does.
func (h *Head) ForPlayer(id string) *Head {
	seen := *h
	seen.Rollout = nil
	if h.Rollout != nil && h.Rollout.chooses(id) {
		seen.Indexes = h.Rollout.Indexes
	}
	return &seen
}

// AllRanges returns the head's own ranges, and then those of its rollout.
func (h *Head) AllRanges() []Range {
	if h.Rollout == nil {
		return h.Indexes
	}
	return slices.Concat(h.Indexes, h.Rollout.Indexes)
}
