package publish

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// A rolloutModel is what players should get from a channel.
type rolloutModel struct {
	old, next release.Digest
	percent   float64 // zero without a rollout

	// The highest percentage at which each player was left out of this rollout, and the
	// lowest at which they were chosen.
	leftOutAt, chosenAt map[int]float64
}

func (m *rolloutModel) setPercent(percent float64) {
	if percent == Everyone {
		m.old, percent = m.next, 0
	}
	if m.percent == 0 {
		m.leftOutAt, m.chosenAt = map[int]float64{}, map[int]float64{}
	}
	m.percent = percent
}

func (m *rolloutModel) check(head *release.Head) error {
	const players = 400
	chosen := 0
	for player := range players {
		switch index := head.ForPlayer(fmt.Sprint(player)).Indexes[0].SHA256; {
		case index == m.old && m.percent > 0:
			m.leftOutAt[player] = max(m.leftOutAt[player], m.percent)
		case index == m.next && m.percent > 0:
			chosen++
			if lowest, ok := m.chosenAt[player]; !ok || m.percent < lowest {
				m.chosenAt[player] = m.percent
			}
		case index != m.old:
			return fmt.Errorf("player %d gets the index %s", player, index)
		}
		if lowest, ok := m.chosenAt[player]; ok && lowest <= m.leftOutAt[player] {
			return fmt.Errorf("player %d was chosen at %v%%, and left out at %v%%", player, lowest, m.leftOutAt[player])
		}
	}
	if share := float64(chosen) * 100 / players; share < m.percent-10 || share > m.percent+10 || head.Indexes[0].SHA256 != m.old {
		return fmt.Errorf("%v%% are chosen, want %v%%; the others get %s", share, m.percent, head.Indexes[0].SHA256)
	}
	return nil
}

func TestAnySequenceOfRolloutsLeavesEachPlayerAWholeRelease(t *testing.T) {
	ctx, to, dice := t.Context(), destination.NewFolder(t.TempDir()), rand.New(rand.NewPCG(*seed, 0))
	m := &rolloutModel{old: publishVersion(t, to, "live", 0).After[0].SHA256}
	for step := 1; step <= 40; step++ {
		o := Options{To: to, Channel: "live", Percent: []float64{20, 50, 80, Everyone}[dice.IntN(4)]}
		var err error
		switch action := dice.IntN(7); {
		case m.percent == 0 || action == 0:
			from, head := version(t, step, 2)
			_, err = Publish(ctx, from, head, o)
			m.next = head.Indexes[0].SHA256
			m.setPercent(o.Percent)
		case action == 1:
			_, err = Rollback(ctx, 0, o)
			m.setPercent(0)
		case action == 2:
			_, err = SetRollout(ctx, 0, o)
			m.setPercent(0)
		case action == 3:
			_, _, err = Prune(ctx, to, PruneOptions{Keep: 1, Confirm: agree})
		default:
			_, err = SetRollout(ctx, o.Percent, o)
			m.setPercent(o.Percent)
		}
		sample.Must(t, err)
		if err := m.check(whole(t, to, "live")); err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
	}
}

func TestARolloutWithAHoleIsFoundAndCanOnlyBeWithdrawn(t *testing.T) {
	ctx, to := t.Context(), destination.NewFolder(t.TempDir())
	publishVersion(t, to, "live", 1)
	from, head := version(t, 2, 2)
	o := Options{To: to, Channel: "live", Percent: 10}
	r, err := Publish(ctx, from, head, o)
	sample.Must(t, err)
	sample.Must(t, to.Delete(ctx, release.Object{SHA256: release.Sum([]byte("2 0"))}.File().Path))

	report, err := audit.Run(ctx, to, "live", r.Head, audit.Options{})
	sample.Must(t, err)
	sample.WantError(t, report.Problems.Err(), "missing (a/0)")
	for _, percent := range []float64{50, Everyone} {
		_, err = SetRollout(ctx, percent, o)
		sample.WantError(t, err, "pruned or lost")
	}
	_, err = SetRollout(ctx, 0, o)
	sample.Must(t, err)
	whole(t, to, "live")
}
