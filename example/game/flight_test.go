package main

import "testing"

func fly(r route, push spot) *flight {
	f := newFlight(wide)
	for !f.landed {
		f.step(r, push)
	}
	return f
}

func TestALetterCountsOnceAndAStormBlowsTwoAway(t *testing.T) {
	r := route{Speed: 200, Length: 1000, Letters: []spot{{300, 240}, {400, 300}, {500, 180}, {600, 400}}}
	if got := fly(r, spot{}).letters; got != 3 {
		t.Errorf("caught %d letters, want the 3 in the way", got)
	}
	r.Storms = []spot{{800, 240}, {900, 60}}
	if got := fly(r, spot{}).letters; got != 1 {
		t.Errorf("%d letters are left after one storm, want 1", got)
	}
}

func TestTheBalloonStaysOnTheScreen(t *testing.T) {
	for _, push := range []spot{{-1, -1}, {1, 1}} {
		at := fly(route{Speed: 100, Length: 1000}, push).balloon
		if at == newFlight(wide).balloon || at.X < 0 || at.X > worldWidth || at.Y < 0 || at.Y > worldHeight {
			t.Errorf("pushed by %v, it is at %v", push, at)
		}
	}
}

func TestSnowDriftsToTheAmountWanted(t *testing.T) {
	next, last := &flurry{}, &flurry{}
	for _, wanted := range []int{leastFlakes, mostFlakes, leastFlakes} {
		for range 20 * 60 {
			next.follow(last, wanted)
			next, last = last, next
		}
		if got := len(last.flakes); got < wanted*9/10 || got > wanted {
			t.Errorf("%d flakes, want about %d", got, wanted)
		}
	}
}
