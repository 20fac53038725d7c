package indexes

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
)

func TestNoHeadShutsOutLaterOnesAndNoneIsReplayed(t *testing.T) {
	now := time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC)
	head := func(sequence uint64, days int) release.Head {
		return release.Head{
			Channel: "live", Sequence: sequence, Published: now.AddDate(0, 0, days).Add(time.Duration(sequence%100) * time.Second),
			Indexes: []release.Range{{Object: release.Object{SHA256: release.Sum(nil), Size: 1}}},
		}
	}
	heads := map[string]release.Head{
		"1": head(1, -30), "2": head(2, -20), "3": head(3, -10), "4": head(4, 0),
		"wrong": head(1_000_000, 25_000), "late": head(3, 25_000), "huge": head(1_000_000, -5),
		"new1": head(1, -2), "new2": head(2, -1), "newer1": head(1, 0), "later1": head(1, 25_001),
	}
	// The host serves these heads in turn, and one that starts with "!" must be refused.
	for story, c := range map[string]struct {
		served string
		clock  time.Time
	}{
		"a replay":                       {"1 2 2 !1 3 !2", now},
		"a wrong number and date":        {"1 2 wrong !2 !1 4 !wrong !3", now},
		"the same as the first head":     {"wrong !1 4", now},
		"a wrong date":                   {"2 late !2 4 !late", now},
		"two wrong dates":                {"2 late later1 !2 4", now},
		"a wrong number":                 {"2 huge !3 4 !huge", now},
		"a destination made anew":        {"2 3 new1 !3 !2 new2 !new1", now},
		"and made anew again":            {"3 new1 new2 newer1 !3 !new2", now},
		"a player's clock that is wrong": {"2 !1 3 new1 !3 new2", time.Unix(0, 0)},
	} {
		tr, all := trust{keys: []ed25519.PublicKey{modelKey.Public().(ed25519.PublicKey)}}, acceptedHeads(nil)
		for i, word := range strings.Fields(c.served) {
			h := heads[strings.TrimPrefix(word, "!")]
			text, _ := h.Encode(modelKey)
			r := newRevision(new(content), origin{From: "url", Head: text})
			accepted, err := tr.accepts(r.head, location{"https://host/live.json", "url"}, state{accepted: all}, c.clock)
			if accepted == strings.HasPrefix(word, "!") {
				t.Errorf("%s: head %d, %s: accepted is %v, %v", story, i+1, word, accepted, err)
			}
			if accepted {
				all = tr.accept(all, r, c.clock)
			}
		}
	}
}
