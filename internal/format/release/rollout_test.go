package release

import (
	"fmt"
	"math"
	"testing"
)

func rolloutHead(percent float64, began uint64) *Head {
	return &Head{
		Channel: "live", Sequence: began, Indexes: []Range{{Object: Object{SHA256: Sum([]byte("old"))}}},
		Rollout: &Rollout{Percent: percent, Began: began, Indexes: []Range{{Object: Object{SHA256: Sum([]byte("new"))}}}},
	}
}

func isChosen(h *Head, player string) bool {
	return h.ForPlayer(player).Indexes[0].SHA256 == h.Rollout.Indexes[0].SHA256
}

func TestAWiderRolloutKeepsItsPlayersAndHasItsShare(t *testing.T) {
	const players = 20_000
	chosen := map[int]bool{}
	for _, percent := range []float64{0, 0.5, 10, 50, 99, 100} {
		h := rolloutHead(percent, 7)
		for player := range players {
			if isChosen(h, fmt.Sprint(player)) {
				chosen[player] = true
			} else if chosen[player] {
				t.Fatalf("player %d is left out at %v%%", player, percent)
			}
		}
		spread := math.Sqrt(players * percent / 100 * (1 - percent/100))
		if math.Abs(float64(len(chosen))-players*percent/100) > 4*spread {
			t.Errorf("%v%% chose %d of %d players", percent, len(chosen), players)
		}
		if isChosen(h, "") || h.ForPlayer("ana").Rollout != nil {
			t.Errorf("at %v%%, the empty ID is chosen, or a player still sees the rollout", percent)
		}
	}
}

func TestEachRolloutStartsWithOtherPlayers(t *testing.T) {
	first, second, both := rolloutHead(10, 7), rolloutHead(10, 8), 0
	for player := range 10_000 {
		if id := fmt.Sprint(player); isChosen(first, id) && isChosen(second, id) {
			both++
		}
	}
	if both < 60 || both > 140 {
		t.Errorf("%d players are in both, want about 100", both)
	}
}

// Shipped clients and other tools must agree on this for good.
func TestAPlayersPointIsFixed(t *testing.T) {
	if isChosen(rolloutHead(40.679, 7), "ana") || !isChosen(rolloutHead(40.68, 7), "ana") {
		t.Error("the point of ana has moved")
	}
}

func TestARolloutWithoutAUsableIndexIsRefused(t *testing.T) {
	for _, indexes := range [][]Range{nil, {{}}, {{Object: Object{SHA256: Sum(nil), Size: MaxIndexSize + 1}}}} {
		h := rolloutHead(10, 7)
		h.Rollout.Indexes = indexes
		data, err := h.Encode()
		if _, refusal := DecodeHead(data); err != nil || refusal == nil {
			t.Errorf("%+v: got %v, %v", indexes, err, refusal)
		}
	}
}
