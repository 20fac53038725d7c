package indexes

import (
	"cmp"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

// playerRecord holds the ID by which a rollout chooses, when the profile has no user.
const playerRecord = "v1/player"

// indexFor returns the index that a head gives this player.
func (rm *remote) indexFor(head *release.Head, p index.Profile) (release.Object, error) {
	if head.Rollout != nil {
		head = head.ForPlayer(rm.playerID(p))
	}
	return head.IndexFor(p.ClientVersion)
}

// playerID returns the profile's user, or else the ID in the cache. That starts out random, and
// becomes the user's, so that a game which logs in after Open gets the same release before and after.
func (rm *remote) playerID(p index.Profile) string {
	stored, _ := rm.cache.Record(playerRecord) // a lost one is made anew
	id := cmp.Or(p.User, string(stored), rm.randomID)
	if id != string(stored) {
		_ = rm.cache.SetRecord(playerRecord, []byte(id)) // if it cannot be stored, it lasts for this run
	}
	return id
}
