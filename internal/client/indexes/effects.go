package indexes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/workers"
)

// An effect is work that a step calls for. Effects run one at a time and in order, under Set.turn.
// Those that use the network go on by themselves, and end with an event.
type effect interface{ run(*Set) error }

// A notice is an effect that never waits, and runs at once.
type notice interface {
	effect
	isNotice()
}

// runEffects is the set's goroutine. It also keeps the time.
func (s *Set) runEffects() {
	// Timers stand still while a device sleeps, people set their clocks, and records can be damaged.
	const checkEvery = time.Minute
	for checked := time.Now(); ; {
		s.turn.Lock()
		s.logFailure(s.drain())
		if time.Since(checked) >= checkEvery {
			checked = time.Now()
			s.joinRemembered()
			s.logFailure(s.save())
		}
		s.turn.Unlock()

		changed, now := s.changed.Next(), time.Now()
		s.mu.Lock()
		wait, more := min(s.state.wait(now), checkEvery-now.Sub(checked)), len(s.effects) > 0
		s.mu.Unlock()
		if v := s.view.Load(); v != nil && v.Profile.Time.Before(now) {
			if next := v.Index.Changes(now); len(next) > 0 { // a date window opens or closes
				wait = min(wait, next[0].Sub(now))
			}
		}
		if more {
			continue
		}
		if !workers.Sleep(s.group.Context(), wait, changed) {
			return
		}
		if time.Since(now) >= wait {
			s.post(timePassed{})
		}
	}
}

// drain runs the effects that are queued. The caller holds the turn.
func (s *Set) drain() (err error) {
	for {
		s.mu.Lock()
		effects := s.effects
		s.effects = nil
		s.mu.Unlock()
		if len(effects) == 0 {
			return err
		}
		for _, e := range effects {
			err = errors.Join(err, e.run(s))
		}
	}
}

// logFailure is for what nobody waits for. A cache that cannot be written still serves.
func (s *Set) logFailure(err error) {
	if err != nil {
		s.log.Warn("the state of the indexes could not be saved", "error", err)
	}
}

// fetch asks the host which index this player gets.
type fetch struct{ state }

func (e fetch) run(s *Set) error {
	s.group.Go(func() {
		ctx, result := s.group.Context(), fetchEnded{verdicts: s.readVerdicts(), rulings: e.rulings}
		e.verdicts = result.verdicts.of(e.judge)
		if e.address.IsZero() {
			result.err = s.bakedErr
		} else if e.activation != Pinned || e.current == nil {
			result.named, result.err = s.remote.fetch(ctx, e.state)
		}
		if result.err == nil && !e.address.IsZero() {
			result.err = s.openFetched(ctx, e.state, result.named)
		}
		if result.err != nil {
			result.err = fmt.Errorf("refresh the index: %w", result.err)
		}
		if result.err == nil || ctx.Err() == nil {
			s.post(result)
		}
	})
	return nil
}

// prepare downloads the pending index's locked parts, and its core and kept content, in place of any earlier preparation.
type prepare struct{ state }

func (e prepare) run(s *Set) error {
	s.stopPreparing()
	ctx, cancel := context.WithCancel(s.group.Context())
	s.stopPreparing = cancel
	s.group.Go(func() {
		err := s.open(ctx, e.pending, s.unopened(e.pending), e.class)
		if err == nil {
			s.mu.Lock()
			v := e.wholeViewOf(e.pending, time.Now(), s.retained.Pending)
			s.mu.Unlock()
			err = s.keeper.Prepare(ctx, v.Published(), e.class)
		}
		cutOff := isOffline(err) && s.copyOfState().unfit != noDoubt && !s.remote.answers(ctx, e.state)
		if err == nil || ctx.Err() == nil {
			s.post(preparationEnded{e.job, err, cutOff})
		}
	})
	return nil
}

type stopPreparing struct{}

func (stopPreparing) run(s *Set) error {
	s.stopPreparing()
	return nil
}

// save stores the indexes, and the record that names them.
type save struct{}

func (save) run(s *Set) error { return s.save() }

// endRefresh answers those who wait for that refresh or an earlier one.
type endRefresh struct {
	number int
	err    error
}

func (e endRefresh) run(s *Set) error {
	if e.err == nil {
		s.lastGoodRefresh.Store(new(time.Now()))
	} else {
		s.failedRefreshes.Add(1)
	}
	s.mu.Lock()
	first := s.lastRefresh.number == 0
	s.lastRefresh = e
	s.mu.Unlock()
	if first && e.err == nil && s.updatable {
		s.cache.TakeDeadRuns(s.noteName(cutShort))
	}
	s.changed.Fire()
	return nil
}

// answerRequests ends the wait of the first requests.
type answerRequests struct{}

func (answerRequests) run(s *Set) error {
	close(s.ready)
	s.changed.Fire()
	return nil
}

// record applies a ruling to the stored verdicts, and makes them durable: the game may crash next.
type record struct {
	judge string
	ruling
}

func (e record) run(s *Set) error {
	err := s.cache.UpdateRecord(verdictsPrefix+s.owner, func(old []byte) []byte {
		data, _ := json.Marshal(decodeVerdicts(old).of(e.judge).with(e.ruling)) // plain data
		return data
	})
	return errors.Join(err, s.cache.Sync())
}

func (s *Set) readVerdicts() verdicts {
	data, _ := s.cache.Record(verdictsPrefix + s.owner) // lost verdicts are none
	return decodeVerdicts(data)
}

// A run leaves notes in the cache, which the next one finds unless they were taken back.
const (
	unrefreshed = "run"   // its refresh has not ended
	unconfirmed = "trial" // it has not confirmed its index
	cutShort    = "short" // it was closed before its refresh had ended
)

func (s *Set) noteName(kind string) string { return kind + "-" + s.owner }

type dropNote struct{}

func (dropNote) run(s *Set) error {
	s.endRun(true)
	return nil
}

type beginTrial struct{}

func (beginTrial) run(s *Set) error {
	if s.group.Context().Err() == nil { // a game that quits now has not tried the index
		s.endTrial = s.cache.BeginRun(s.noteName(unconfirmed))
	}
	return nil
}

type passTrial struct{}

func (passTrial) run(s *Set) error {
	s.endTrial(true)
	return nil
}

// announce publishes an event about an index.
type announce struct {
	stage probe.Stage
	index *revision
}

func (announce) isNotice() {}

func (e announce) run(s *Set) error {
	event := probe.Event{Stage: e.stage, Object: cache.Digest(e.index.origin.Text)}
	if e.index.head != nil {
		event.Release = e.index.head.Sequence
	}
	if e.stage == probe.SetAside {
		s.log.Warn("an index was rejected or never confirmed, and is set aside", "release", event.Release)
	}
	s.events.Emit(event)
	return nil
}

// report tells of a refresh that has failed.
type report struct{ err error }

func (report) isNotice() {}

func (e report) run(s *Set) error {
	s.log.Warn("the index was not refreshed", "error", e.err)
	s.events.Emit(probe.Event{Stage: probe.RefreshFailed, Err: e.err})
	return nil
}
