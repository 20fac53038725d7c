package indexes

import (
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

// A sighting is the last head that was accepted from one URL, which no later one from
// there may precede. Each site numbers its own heads, so no two URLs are compared.
type sighting struct {
	URL  string `json:"url"` // a fingerprint
	Head []byte `json:"head"`
}

// maxSightings bounds the list for a URL that has a player's name in it.
const maxSightings = 16

// sightings are in order, the latest first. A list is never changed in place.
type sightings []sighting

func (all sightings) with(latest sighting) sightings {
	others := slices.DeleteFunc(slices.Clone(all), func(s sighting) bool { return s.URL == latest.URL })
	return append(sightings{latest}, others[:min(len(others), maxSightings-1)]...)
}

// lastSeen returns nil if there is no head from a URL that today's keys accept.
func (s *Shelf) lastSeen(url string) *release.Head {
	s.mu.Lock()
	all := s.seen
	s.mu.Unlock()
	for _, seen := range all {
		if seen.URL == url {
			if head, err := release.DecodeHead(seen.Head); err == nil && s.trusts(head) == nil {
				return head
			}
		}
	}
	return nil
}
