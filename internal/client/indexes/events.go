package indexes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
)

// An event is something that has happened, or that the game asks for. If it returns an
// error, it is refused, and the state stays as it was.
type event interface{ apply(*machine) error }

// loaded brings the result of [start], with the indexes read whole.
type loaded struct {
	state   state
	effects []effect
}

func (e loaded) apply(m *machine) error {
	m.slots, m.update, m.doubt = e.state.slots, e.state.update, e.state.doubt
	m.verdicts, m.judge, m.rulings = e.state.verdicts, e.state.judge, e.state.rulings
	m.phase = waiting
	m.do(e.effects...)
	return nil
}

// timePassed lets the rules look at the clock.
type timePassed struct{}

func (timePassed) apply(*machine) error { return nil }

// refreshRequested asks for a refresh that has not begun yet, and so sees whatever has been published.
type refreshRequested struct{}

func (refreshRequested) apply(m *machine) error {
	m.requestRefresh()
	return nil
}

// refreshAwaited says that the game waits for a refresh.
type refreshAwaited struct{ number int }

func (e refreshAwaited) apply(m *machine) error {
	m.awaited = max(m.awaited, e.number)
	return nil
}

// networkBack says that what has failed is worth trying now.
type networkBack struct{}

func (networkBack) apply(m *machine) error {
	if m.failure != nil {
		m.requestRefresh()
	}
	return nil
}

// hostAnswered says that the answer to the fetch has begun to arrive.
type hostAnswered struct{}

func (hostAnswered) apply(m *machine) error {
	m.fetch = receiving
	return nil
}

// fetchEnded brings the index that the host names. There is none after an error or a stale head.
type fetchEnded struct {
	named *revision // not loaded if it has been set aside
	err   error

	// verdicts is the record, to which other processes add, as it was after that many of this run's rulings.
	verdicts verdicts
	rulings  int
}

func (e fetchEnded) apply(m *machine) error {
	m.fetch, m.fetched, m.fetchErr = idle, m.begun, e.err
	if e.rulings == m.rulings {
		m.verdicts = e.verdicts.of(m.judge)
	}
	m.scheduleRefresh()
	if e.err != nil {
		m.fail(e.err)
	} else if m.cutOff = false; isOffline(m.prepareErr) {
		m.prepareErr = nil
	}
	if e.named != nil {
		m.take(m.marked(e.named, m.now))
	}
	if m.stage == stalled { // also after an error, since the index may be from an earlier run
		m.stage = wanted
	}
	return nil
}

// take puts the index that the host names in its place: usually that of the pending one.
func (m *machine) take(r *revision) {
	if r.head != nil && !r.head.Dev {
		m.accepted = m.trust.accept(m.accepted, r, m.now)
	}
	switch {
	case r.sameAs(m.current) && r.isLoaded():
		m.current = r
		m.setPending(nil)
		return
	case !r.isLoaded() || m.isSetAside(r) && m.current != nil:
		m.setPending(nil)
		return
	case len(m.verdicts.SetAside) > 0:
		m.rule(ruling{kind: pardon})
	}
	// A game that chooses when to update has not chosen anything before it runs.
	free := m.activation == Automatic || m.phase != running
	switch {
	case m.current == nil, r.isDev() && free: // there is nothing to keep playable, or an artist is waiting
		m.activate(r)
		return
	case r.sameAs(m.pending):
		m.pending = r
	default:
		m.setPending(r)
	}
	if m.activation != Automatic && m.announced != r.origin.Text {
		m.announced = r.origin.Text
		m.do(announce{probe.Found, r})
	}
	switch {
	case m.doubt == crashed:
		m.unfit = crashed
	case free && m.isOutgrown(r):
		m.unfit = cmp.Or(m.unfit, olderThanProgram)
	}
}

// preparationEnded says that the pending index's core and kept content is durable, or why not.
type preparationEnded struct {
	job    int
	err    error
	cutOff bool // even the head cannot be reached, so it is not just one file's connection that breaks
}

func (e preparationEnded) apply(m *machine) error {
	if m.stage != preparing || e.job != m.job {
		return nil
	}
	m.stage, m.prepareErr, m.cutOff, m.agreed = prepared, nil, e.cutOff, false
	if e.err != nil {
		m.stage, m.prepareErr = stalled, fmt.Errorf("the new index waits for its core assets and kept bundles: %w", e.err)
		m.fail(m.prepareErr)
	}
	return nil
}

// keptGrew says that the kept list has gained something, of which the pending index has its own form.
type keptGrew struct{}

func (keptGrew) apply(m *machine) error {
	if m.stage == preparing || m.stage == prepared {
		m.stage = wanted
	}
	return nil
}

// keyGiven brings a secret that fits a locked bundle. What is kept of that bundle is required from here on.
type keyGiven struct{ secret seal.Secret }

func (e keyGiven) apply(m *machine) error {
	if slices.Contains(m.secrets, e.secret) {
		return nil
	}
	m.secrets = append(slices.Clip(m.secrets), e.secret)
	return keptGrew{}.apply(m)
}

// partsJoined says that an index has gained the parts of some locked bundles.
type partsJoined struct{}

func (partsJoined) apply(m *machine) error {
	m.do(save{})
	return nil
}

// profileSet brings a valid profile.
type profileSet struct{ index.Profile }

func (e profileSet) apply(m *machine) error {
	url, err := m.address.Expand(e.Profile)
	if err != nil {
		return err
	}
	old, last := m.profile, cmp.Or(m.pending, m.current)
	if old.Language != e.Language || old.Quality != e.Quality {
		m.earlier = &old
	}
	m.profile = e.Profile
	if m.stage == preparing && !samePlayer(old, m.profile) {
		m.stage = wanted
	}
	mayBeInRollout := m.ended < m.requested || last != nil && last.head != nil && last.head.Rollout != nil
	if url != m.address.first(old).url || e.ClientVersion != old.ClientVersion || e.User != old.User && mayBeInRollout {
		m.requestRefresh()
	}
	return nil
}

// pauseSet stops or resumes the downloads of an update that the game is not waiting for.
type pauseSet bool

func (e pauseSet) apply(m *machine) error {
	m.paused = bool(e)
	return nil
}

// peekSet makes the view one of the pending index, or of the current one again.
type peekSet bool

func (e peekSet) apply(m *machine) error {
	m.peeking = bool(e)
	return nil
}

// activated is the game's wish that the prepared index, which has that ID, become current.
type activated struct{ id string }

func (e activated) apply(m *machine) error {
	switch {
	case m.active().hasID(e.id):
	case m.stage == prepared && m.pending.hasID(e.id):
		m.activate(m.pending)
	default:
		return fmt.Errorf("index %.16s is not ready to be activated: wait until PendingIndex reports it", e.id)
	}
	return nil
}

// agreed is the game's consent to the download of the pending index, which has that ID.
type agreed struct{ id string }

func (e agreed) apply(m *machine) error {
	switch {
	case m.current.hasID(e.id):
	case !m.pending.hasID(e.id):
		return fmt.Errorf("index %.16s has been withdrawn: check for an update again", e.id)
	case m.stage != prepared:
		m.stage, m.agreed = wanted, true
	}
	return nil
}

// confirmed says that the index from which the game is reading is good.
type confirmed struct{ index release.Digest }

func (e confirmed) apply(m *machine) error {
	m.do(passTrial{})
	// If that index is gone, the last good one must not give way to none.
	if e.index != m.verdicts.Confirmed && m.withText(e.index) != nil && m.updatable() {
		m.rule(ruling{kind: confirm, index: e.index})
	}
	return nil
}

// rejected says that the index with that ID is bad.
type rejected struct {
	id       string
	previous *revision // loaded, or nil if that could not be done
	unloaded *revision // what it was before
}

func (e rejected) apply(m *machine) error {
	if m.previous == e.unloaded {
		m.previous = e.previous
	}
	known := m.all()
	i := slices.IndexFunc(known, func(r *revision) bool { return r.hasID(e.id) })
	switch {
	case m.verdicts.hasSetAside(e.id) && !m.current.hasID(e.id):
		return nil
	case i < 0:
		return fmt.Errorf("index %.16s cannot be rejected: it is neither the current nor the pending one", e.id)
	}
	bad := known[i]
	if m.pending.hasID(e.id) {
		m.setPending(nil)
	}
	if m.previous.hasID(e.id) { // the game may still be reading from it
		m.previous = nil
	}
	if m.current.hasID(e.id) {
		m.current, m.previous, m.aside = m.lastGood(m.now), nil, bad
	}
	if m.current == nil || m.baked.hasID(e.id) {
		return fmt.Errorf("index %.16s cannot be rejected: there is no earlier one to go back to", e.id)
	}
	m.rule(ruling{kind: setAside, index: bad.origin.Text})
	m.do(announce{probe.Rejected, bad}, announce{probe.SetAside, bad})
	return nil
}
