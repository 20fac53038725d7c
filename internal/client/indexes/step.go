package indexes

import (
	"cmp"
	"errors"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// How long requests wait for a refresh, and what else the rules time.
const (
	// briefWait is for a refresh that might change an answer which would do otherwise.
	briefWait = 2 * time.Second

	// crashWait is for the fix of a crash. It covers a slow mobile link's handshakes.
	crashWait = 3 * time.Second

	// patientWait is for content without which the program may not work, and for a development
	// server that is reading a large folder. A host that is down refuses at once.
	patientWait = 10 * time.Second

	// answeredWait replaces those once the host has answered. On a slow link, each run would
	// otherwise crash just before the fix has arrived.
	answeredWait = 15 * time.Second

	// survivalTime is how long a run must last to have had its chance to take an update.
	survivalTime = 10 * time.Second
)

// A machine is a state during one step.
type machine struct {
	state
	now     time.Time
	effects []effect
}

func (m *machine) do(effects ...effect) { m.effects = append(m.effects, effects...) }

// step applies an event, and then every rule that it has made due. It is pure.
func step(before state, e event, now time.Time) (state, []effect, error) {
	m := &machine{state: before, now: now}
	if err := e.apply(m); err != nil {
		return before, nil, err
	}
	if m.phase == reading {
		return m.state, m.effects, nil
	}
	m.advanceUpdate()
	if before.stage == preparing && m.stage != preparing {
		m.do(stopPreparing{})
	}
	if r := m.active(); r != nil && (before.phase == reading || !before.active().hasText(r.origin.Text)) {
		m.do(announce{probe.Activated, r})
	}
	m.advanceRefresh(m.slots != before.slots && before.phase != reading)
	m.advanceRun()
	return m.state, m.effects, nil
}

// setPending begins the update to an index, or with nil ends it.
func (m *machine) setPending(r *revision) {
	m.pending, m.prepareErr, m.cutOff, m.agreed = r, nil, false, false
	switch {
	case r == nil:
		m.stage, m.unfit = noUpdate, noDoubt
	case m.activation == Ask:
		m.stage = offered
	default:
		m.stage = wanted
	}
}

// activate makes an index current. The one that it replaces becomes the previous one, unless
// that would push out the last that the game has confirmed.
func (m *machine) activate(r *revision) {
	lastConfirmed := m.unconfirmed() && m.previous.hasText(m.verdicts.Confirmed) && !r.sameAs(m.previous)
	if m.current != nil && !m.current.isDev() && !lastConfirmed {
		if p := m.previous; p != nil && !p.origin.isBaked() && !r.origin.isBaked() && p.origin.URL != r.origin.URL {
			m.other = p
		}
		m.previous = m.current
	}
	m.current, m.aside = r, nil
	m.setPending(nil)
}

func (m *machine) rule(r ruling) {
	m.verdicts = m.verdicts.with(r)
	m.rulings++
	m.do(record{m.judge, r})
}

// advanceUpdate prepares the pending index, and then activates it unless the game does that.
func (m *machine) advanceUpdate() {
	if m.pending.sameAs(m.current) { // the game has gone back to it
		m.setPending(nil)
	}
	class := transport.Bulk
	if m.paused && m.awaited <= m.ended && !m.agreed {
		class = transport.Background
	}
	if m.stage == offered && m.unfit != noDoubt || m.stage == preparing && m.class != class {
		m.stage = wanted
	}
	switch {
	case m.stage == wanted && m.fetched > 0: // before that, the host may have withdrawn it
		m.stage, m.job, m.class = preparing, m.job+1, class
		m.do(prepare{m.state})
	case m.stage == prepared && (m.activation != Manual || m.unfit != noDoubt):
		m.activate(m.pending)
	case m.stage == stalled && m.unfit != noDoubt && isDiskFull(m.prepareErr): // the current index cannot serve, and has the room
		m.activate(m.pending)
	}
}

func (m *machine) requestRefresh() { m.requested = m.begun + 1 }

// advanceRefresh ends the refreshes that have nothing left to do, and begins the next. One may ask
// the host while another prepares, so that a rollback is noticed while the bad release downloads.
func (m *machine) advanceRefresh(changed bool) {
	ends := m.fetched > m.ended && m.stage != preparing
	if changed || ends {
		m.do(save{})
	}
	if ends {
		m.ended = m.fetched
		err := cmp.Or(m.fetchErr, m.prepareErr)
		if err == nil {
			m.failure = nil
		}
		m.do(endRefresh{m.ended, err})
	}
	if m.fetch != idle {
		return
	}
	if !m.due.IsZero() && !m.now.Before(m.due) {
		m.requestRefresh()
	}
	if m.requested > m.begun {
		m.begun, m.fetch, m.due = m.requested, asking, time.Time{}
		m.do(fetch{m.state})
	}
}

func (m *machine) scheduleRefresh() {
	m.due = time.Time{}
	if m.refreshEvery > 0 {
		m.due = m.now.Add(time.Duration(float64(m.refreshEvery) * (0.5 + m.jitter)))
	}
}

// fail schedules a retry. It waits about as long as the failure has lasted, so the wait doubles, and
// a player who taps "try again" does not lengthen it. The retry starts with the head, which may have
// withdrawn or mended the release.
func (m *machine) fail(err error) {
	if m.failure == nil || isOffline(err) != isOffline(m.failure) {
		m.failingSince = m.now
	}
	m.failure = err
	policy := backoff.Refused
	if m.current == nil || isOffline(err) {
		policy = backoff.Reconnect
	}
	wait := min(policy.First+m.now.Sub(m.failingSince), policy.Max)
	if due := m.now.Add(time.Duration(float64(wait) * (0.5 + m.jitter/2))); m.due.IsZero() || due.Before(m.due) {
		m.due = due
	}
	m.do(report{err})
}

// advanceRun lets the first requests through, and later takes back the note of this run.
func (m *machine) advanceRun() {
	cleared := m.doubt == olderThanProgram && m.fetched > 0 && m.unfit == noDoubt
	if m.phase == waiting && (m.doubt == noDoubt || cleared || m.ended > 0 || m.now.Sub(m.opened) >= m.patience(m.doubt)) {
		m.phase, m.doubt = running, noDoubt
		if m.onTrial(m.now) && m.active() == m.current {
			if !m.current.hasText(m.verdicts.Candidate) {
				m.rule(ruling{kind: try, index: m.current.origin.Text})
			}
			m.do(beginTrial{})
		}
		m.do(answerRequests{})
	}
	nothingToTake := m.ended > 0 && (m.stage == noUpdate || m.stage == stalled)
	hadItsChance := m.gameDecides() && m.now.Sub(m.opened) >= survivalTime
	if m.noted && m.phase == running && m.unfit == noDoubt && (nothingToTake || hadItsChance) {
		m.noted = false
		m.do(dropNote{})
	}
}

// gameDecides reports whether an update waits for the game. A crash at start would never let it go on.
func (st state) gameDecides() bool { return st.activation != Automatic || st.paused }

// patience returns how long a request with that doubt waits for the refresh, as things stand.
func (st state) patience(d doubt) time.Duration {
	switch {
	case st.fetch == receiving && (d == olderThanProgram || d == crashed && st.lagsProgram()):
		return workers.Forever // the transport gives up on a host that goes silent
	case st.fetch == receiving:
		return answeredWait
	case d == devServer, d == olderThanProgram && st.fetch == asking:
		return patientWait
	case d == crashed:
		return crashWait
	}
	return briefWait
}

// wait returns how long it is until a rule is due with no event.
func (st state) wait(now time.Time) time.Duration {
	wait, lasted := workers.Forever, now.Sub(st.opened)
	if st.phase == waiting {
		wait = st.patience(st.doubt) - lasted
	}
	if st.noted && st.gameDecides() && lasted < survivalTime {
		wait = min(wait, survivalTime-lasted)
	}
	if st.fetch == idle && !st.due.IsZero() {
		wait = min(wait, st.due.Sub(now))
	}
	return wait
}

// An Ending is how the game comes to close its loader.
type Ending int

// The endings.
const (
	Clean       Ending = iota
	Undecodable        // a decoder has failed, which may be why the game quits
	Panicking
)

// countsAsDeath reports whether a run that ends like that now counts as one that has died. So does
// one that has not yet got over the last run's death.
func (st state) countsAsDeath(e Ending) bool {
	return st.noted && (e == Panicking || e == Undecodable && st.activation == Automatic || st.doubt == crashed || st.unfit == crashed)
}

func isOffline(err error) bool  { return errors.Is(err, transport.ErrOffline) }
func isDiskFull(err error) bool { return errors.Is(err, cache.ErrDiskFull) }
