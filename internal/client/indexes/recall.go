package indexes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// A release may make the game crash before its refresh has ended, so that it never learns of
// the fix. To break out of that, the set notes each start on an index that has not survived a
// run yet. If the last such start ended early and uncleanly, this one waits for the refresh.
const (
	startsPrefix = "v1/starts/"

	// recallWait is how long the first requests then wait.
	recallWait = 3 * time.Second

	// namedFixWait is how much longer they wait for an index that the host's head has named by
	// then. On a slow link, each run would otherwise crash just before the fix has arrived.
	namedFixWait = 12 * time.Second

	// closeWait is how long Close waits for a refresh that the game's runs are too short for.
	closeWait = 2 * time.Second

	// survivalTime is how long a run must last to count without a Close. Any refresh has had its chance by then.
	survivalTime = 10 * time.Second

	// maxStarts bounds the record. It leaves room for several players and languages.
	maxStarts = 8
)

// A start is a setup with which the game has started.
type start struct {
	Setup    string `json:"setup"`
	Survived bool   `json:"survived,omitempty"`
	Lasted   bool   `json:"lasted,omitempty"` // a run has lasted for survivalTime, or has confirmed the index
	CutOff   bool   `json:"cutOff,omitempty"` // a run has called Close before its first refresh ended
}

// setup returns a fingerprint of all that decides which content a game reads as it starts.
func (st state) setup() string {
	p, binary := st.profile, st.binary()
	windowsLeft := st.shown().Index.Changes(cmp.Or(p.Time, time.Now()))
	return fingerprint(fmt.Sprint(st.shown().Digest, binary, p.ClientVersion, p.Language, p.Quality, p.Platform, windowsLeft[:min(1, len(windowsLeft))]))
}

// binary tells one build of the game from another, as far as its baked index can.
func (st state) binary() (baked release.Digest) {
	if st.baked != nil {
		baked = st.baked.origin.Text
	}
	return baked
}

// lastStart returns how the last start with a setup went, if there has been one.
func (s *Set) lastStart(setup string) (start, bool) {
	for _, known := range readJSON[[]start](s.cache, startsPrefix+s.records.owner) {
		if known.Setup == setup {
			return known, true
		}
	}
	return start{}, false
}

func (s *Set) noteStart(latest start) error {
	return editJSON(s.cache, startsPrefix+s.records.owner, func(all *[]start) {
		others := slices.DeleteFunc(*all, func(known start) bool { return known.Setup == latest.Setup })
		*all = append([]start{latest}, others[:min(len(others), maxStarts-1)]...)
	})
}

// beginRun notes the state with which the game is about to start, unless it has survived that
// before. It reports whether it has written anything.
func (s *Set) beginRun(st state) (wrote bool) {
	if st.current == nil || !s.updatable {
		return false
	}
	st.profile = s.openedWith // the next Open looks the note up before the game can call SetProfile
	setup, r := st.setup(), st.shown()
	if old := s.startedWith.Swap(&runStart{r.origin.Text, setup}); old != nil && old.setup == setup {
		return false
	}
	var err error
	last, known := s.lastStart(setup)
	if !last.Survived || s.mustConfirm { // so that a second process does not take this run for a crash
		s.cache.MarkRunning(s.records.owner)
	}
	if !known {
		wrote, err = true, s.noteStart(start{Setup: setup})
	}
	if s.mustConfirm && !r.origin.isBaked() && r.origin.Text != st.confirmed && !s.cache.OthersAreRunning(s.records.owner) {
		wrote, err = true, errors.Join(err, s.countUnconfirmedStart(r))
	}
	if err != nil {
		s.log.Warn("the start of this run could not be recorded", "error", err)
	}
	return wrote
}

// beginRunDurably is beginRun for a note that must outlast a crash in the next millisecond.
func (s *Set) beginRunDurably() {
	if wrote := s.beginRun(s.copyOfState()); wrote {
		_ = s.cache.Sync() // a cache that cannot be written still serves
	}
}

// A runStart is what this run has started with.
type runStart struct {
	index release.Digest
	setup string
}

// noteSurvival records that the game can run with the setup that it started with. lasted says
// that there is more proof of that than a Close.
func (s *Set) noteSurvival(lasted bool) {
	started := s.startedWith.Load()
	if started == nil {
		return
	}
	if last, _ := s.lastStart(started.setup); !last.Survived || lasted && !last.Lasted {
		// Without the note, the next start waits for its refresh.
		_ = s.noteStart(start{Setup: started.setup, Survived: true, Lasted: lasted, CutOff: last.CutOff})
	}
}

// FinishShortRun is for the start of a clean Close. A game that finds its content bad may
// close and exit at once, time after time, and so never get the fix. If an earlier run has
// cut off its refresh in that way, and none has lasted, this waits a moment for the refresh.
func (s *Set) FinishShortRun() {
	if !s.updatable {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = s.wait(ctx, s.loaded) // a warm start may have read its content before the start was noted
	started := s.startedWith.Load()
	if started == nil || s.refreshes.first.isDone() {
		return
	}
	switch last, known := s.lastStart(started.setup); {
	case !known || last.Lasted:
	case last.CutOff:
		_ = s.wait(ctx, s.refreshes.first.done) // the next run goes on from where it got to
	default:
		last.CutOff = true
		_ = s.noteStart(last) // without it, the next Close does not wait either
	}
}

// awaitSurvival notes that the run has survived, once it has had an index for long enough.
func (s *Set) awaitSurvival() {
	ctx := s.group.Context()
	if _, err := s.AwaitView(ctx); err == nil && s.wait(ctx, s.ready) == nil && workers.Sleep(ctx, survivalTime, nil) {
		s.noteSurvival(true)
	}
}

// endRecall ends the wait for a fix. If the host has named another index whose kept content
// has not arrived, that one serves meanwhile, since the current one is of no use.
func (s *Set) endRecall(firstFetch <-chan struct{}) {
	if s.remote.sawNewIndex.Load() {
		workers.Sleep(s.group.Context(), namedFixWait, firstFetch)
	}
	// With no room or no network, that index could not serve either.
	err := s.RefreshErr()
	fetched := s.refreshes.answered.Load() && !errors.Is(err, cache.ErrDiskFull) && !errors.Is(err, transport.ErrOffline)
	s.edit(func(st *state) {
		st.showPending = st.showPending || fetched && st.pending != nil
		st.recalling = fetched && st.pending != nil
	})
}

// readJSON returns the zero value if a record is absent or damaged.
func readJSON[T any](c *retention.Cache, name string) (value T) {
	if data, err := c.Record(name); err == nil {
		_ = json.Unmarshal(data, &value) // the record was verified, and we wrote it
	}
	return value
}

func editJSON[T any](c *retention.Cache, name string, edit func(*T)) error {
	value := readJSON[T](c, name)
	edit(&value)
	data, _ := json.Marshal(value) // our records always encode
	return c.SetRecord(name, data)
}
