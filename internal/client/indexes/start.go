package indexes

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/format/release"
)

// found is what a run finds on the device.
type found struct {
	slots                    // as the last run stored them, but with this binary's baked index
	lastBaked release.Digest // the last run's
	accepted  acceptedHeads
	verdicts  verdicts

	died         bool // the last run did, before its refresh had ended
	failedTrials int  // runs that have ended without confirming, since the record was written

	// These compare the baked index with the player's kept content. Finding them out takes both
	// indexes whole, so it is done only if start has made the baked one pending without them.
	bakedKeptIsLocal, bakedLacksKept bool
}

// start chooses the indexes with which a run begins. It is pure, and needs only their heads.
func start(f found, c config, profile index.Profile, now time.Time) (state, []effect) {
	m := machine{now: now, state: state{
		config: c, profile: profile, slots: f.slots, accepted: f.accepted, opened: now, noted: c.updatable(),
		judge: fingerprint(fmt.Sprint(f.binary(), profile.ClientVersion)), refreshes: refreshes{requested: 1},
	}}
	m.verdicts = f.verdicts.of(m.judge)
	m.applyVerdicts(f.failedTrials)
	at := c.address.first(profile)
	m.chooseCached(at)
	if m.baked != nil {
		m.chooseBaked(f)
	}
	m.setPending(m.pending)
	m.doubt = m.doubtAtStart(at, f.died)
	return m.state, m.effects
}

// applyVerdicts goes back to the previous index if the stored one has been rejected, or has
// had all its chances to be confirmed.
func (m *machine) applyVerdicts(failedTrials int) {
	if failedTrials > 0 {
		m.rule(ruling{failTrials, m.verdicts.Candidate, m.verdicts.Starts + failedTrials})
	}
	if m.onTrial(m.now) && m.current.hasText(m.verdicts.Candidate) && m.verdicts.Starts >= maxTrials {
		m.rule(ruling{kind: setAside, index: m.current.origin.Text})
		m.do(announce{probe.SetAside, m.current})
	}
	for _, slot := range []**revision{&m.pending, &m.previous, &m.other} {
		if m.isSetAside(*slot) {
			*slot = nil
		}
	}
	if m.isSetAside(m.current) && (m.previous != nil || m.baked != nil) { // even that one is better than none
		m.current, m.previous, m.aside = m.previous, nil, m.current
	}
}

// chooseCached makes the best of the stored indexes current.
func (m *machine) chooseCached(at location) {
	// Two players, or two versions of the game, may take turns at one cache.
	if !m.current.isFrom(at) && !m.previous.isFrom(at) && m.other.isFrom(at) {
		m.previous, m.other = m.other, m.previous
	}
	if m.previousIsFor(at) {
		m.current, m.pending, m.previous = m.previous, nil, m.current
	}
	for _, slot := range []**revision{&m.current, &m.pending, &m.previous, &m.aside} {
		if *slot != nil && !m.trust.acceptsStored(*slot, at) {
			*slot = nil
		}
	}
	if m.current == nil {
		m.current, m.pending = m.pending, nil
	}
	if m.current == nil {
		m.current, m.previous = m.previous, nil
	}
}

// previousIsFor reports whether the previous index, and not the current one, is the one
// for a URL and the client version.
func (st state) previousIsFor(at location) bool {
	current, previous, version := st.current, st.previous, st.profile.ClientVersion
	if current == nil || current.origin.isBaked() || !previous.isFrom(at) {
		return false
	}
	return current.origin.URL != at.id ||
		current.head != nil && givesVersion(current.head, previous.origin.Text, version) && !current.suitsVersion(version)
}

// chooseBaked makes the baked index current, or pending, if it is the better one.
func (m *machine) chooseBaked(f found) {
	cached, baked, version := m.current, m.baked, m.profile.ClientVersion
	if cached == nil {
		m.current = baked
		return
	}
	forced := m.activation == Pinned || cached.needsLaterClient(version)
	differs := !cached.hasText(baked.origin.Text)
	// A baked index that lacks kept content, and is not known to have deleted it, may be an older binary's.
	downgrade := differs && f.bakedLacksKept && !baked.supersedes(cached, m.now) && !m.address.IsZero()
	switch {
	case !forced && cached.suitsVersion(version) && (downgrade || !baked.isNewerThan(cached, f.lastBaked, m.now)):
	case !forced && differs && !f.bakedKeptIsLocal:
		m.pending = baked // it waits for the kept content, as any new index does
	case differs:
		m.current, m.pending, m.previous = baked, nil, cached
	case m.activation == Pinned:
		m.current, m.pending = baked, nil
	default:
		m.current = baked
	}
}

func (st state) doubtAtStart(at location, died bool) doubt {
	r, version := st.current, st.profile.ClientVersion
	switch {
	case r == nil || st.activation == Pinned || st.address.IsZero():
		return noDoubt
	case st.watch:
		return devServer
	case died:
		return crashed
	case st.isOutgrown(cmp.Or(st.pending, r)):
		return olderThanProgram
	case strings.HasPrefix(at.url, "file:"): // that costs no time, and its author expects what they have just built
		return mayBeStale
	case r.origin.isBaked() && (st.baked != nil || version == ""): // otherwise it is an earlier binary's
		return noDoubt
	case r.head != nil && r.origin.Client != version && cmp.Or(st.pending, st.aside, r).origin.Client != version && !st.bakedVouches():
		// The host may have a range for this version by now.
		return olderThanProgram
	case r.origin.URL != at.id:
		return mayBeStale
	}
	return noDoubt
}

// bakedVouches reports whether the binary has content for itself that serves, or that is no later than the current index.
func (st state) bakedVouches() bool {
	b := st.baked
	return b != nil && (b == st.pending || b.head == nil || !b.head.Published.After(st.current.head.Published))
}

// lagsProgram reports whether the current index is known to be for another version of the program, or
// dates from before the page that the program is in.
func (st state) lagsProgram() bool {
	r := st.current
	return !r.suitsVersion(st.profile.ClientVersion) ||
		st.pageMark() != release.Digest{} && !r.hasText(st.builtWith.Index) && r.origin.Page != st.pageMark()
}

// pageMark changes when a page needs its own release, and is zero outside a page. A game that
// chooses when to update needs that release only for a new program.
func (c config) pageMark() release.Digest {
	if c.activation == Automatic {
		return c.builtWith.Index
	}
	return c.builtWith.Program
}

// marked returns a fetched revision with the page's mark, unless its head is older than the page's, as during
// an upload. Then it keeps the mark that it had. A rollback has a new head, and so gets the mark.
func (st state) marked(r *revision, now time.Time) *revision {
	o, built := r.origin, st.builtWith
	if r.head == nil || r.hasText(built.Index) || !r.head.Published.Before(built.Published) || release.Incredible(built.Published, now) {
		o.Page = st.pageMark()
	} else if known := st.withText(o.Text); known != nil {
		o.Page = known.origin.Page
	}
	return &revision{r.content, o, r.head}
}

// isOutgrown reports whether the program needs an index that the host has named, rather than the current one.
func (st state) isOutgrown(named *revision) bool {
	version := st.profile.ClientVersion
	return st.lagsProgram() || version != "" && release.CompareVersions(named.minVersion(), st.current.minVersion()) > 0
}
