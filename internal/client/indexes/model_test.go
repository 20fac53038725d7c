package indexes

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

var modelKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// A model plays a game's life against start and step. It stands in for the host, the
// device and the effects, and checks the rules of docs/guide/updates.md after every event.
type model struct {
	*rapid.T
	now    time.Time
	config config

	// The host.
	head    release.Head
	history [][]release.Range
	pruned  map[release.Digest]bool
	down    bool

	// The device.
	profile  index.Profile
	baked    *revision
	stored   found
	ready    map[release.Digest]bool // indexes whose kept content has been complete
	lastRun  string                  // how it ended
	sameGame bool                    // it was of this binary, and its refresh succeeded

	// The run, if there is one.
	running          bool
	st               state
	fetching         *state
	preparing        *state
	noted, trial     bool
	answered, agreed bool
	preparedWith     map[release.Digest]int // how many secrets there were when an index's preparation began
	endedRefreshes   int
}

func (m *model) newIndex() release.Object {
	return release.Object{SHA256: release.Sum(fmt.Append(nil, len(m.history))), Size: 1}
}

func (m *model) setHead(ranges []release.Range) {
	m.now = m.now.Add(time.Second)
	m.head = release.Head{Channel: "live", Sequence: m.head.Sequence + 1, Published: m.now, Indexes: ranges}
	m.history = append(m.history, ranges)
}

func (m *model) publish(minVersion string) {
	ranges := slices.Clone(m.head.Indexes)
	if last := len(ranges) - 1; last >= 0 && release.CompareVersions(minVersion, ranges[last].MinVersion) <= 0 {
		ranges[last].Object = m.newIndex()
	} else {
		ranges = append(ranges, release.Range{MinVersion: minVersion, Object: m.newIndex()})
	}
	m.setHead(ranges)
}

func (m *model) named() release.Digest {
	o, _ := m.head.IndexFor(m.st.profile.ClientVersion) // the first range is for every version
	return o.SHA256
}

func withContent(r *revision) *revision {
	if r == nil || r.isLoaded() {
		return r
	}
	return &revision{&content{Snapshot: &view.Snapshot{Digest: cache.Digest(r.origin.Text)}}, r.origin, r.head}
}

func (m *model) install() {
	m.profile.ClientVersion = rapid.SampledFrom([]string{"1", "2", "3"}).Draw(m.T, "version")
	m.baked, m.sameGame = nil, false
	if rapid.Bool().Draw(m.T, "baked") {
		head := m.head
		o, _ := head.IndexFor(m.profile.ClientVersion)
		head.Indexes = slices.DeleteFunc(slices.Clone(head.Indexes), func(r release.Range) bool { return r.SHA256 != o.SHA256 })[:1]
		text, _ := head.Encode(nil)
		m.baked = withContent(newRevision(new(content), origin{Text: o.SHA256, Head: text}))
	}
}

func (m *model) open() {
	f := m.stored
	f.lastBaked, f.baked = f.binary(), m.baked
	f.bakedKeptIsLocal = m.baked != nil && rapid.Bool().Draw(m.T, "the baked index's kept content is local")
	m.stored.died, m.stored.failedTrials = false, 0
	var effects []effect
	m.st, effects = start(f, m.config, m.profile, m.now)
	m.running, m.noted, m.trial, m.answered, m.endedRefreshes = true, true, false, false, 0
	m.preparedWith = map[release.Digest]int{}
	_ = m.send(loaded{m.st, effects})

	switch {
	case m.st.current == nil:
	case m.lastRun == "died before its refresh had ended" && m.answered:
		m.Fatal("rule 1: the requests did not wait after a crash")
	case m.lastRun == "clean" && m.sameGame && !m.answered && m.st.current.origin.Client == m.profile.ClientVersion &&
		(m.st.pending == nil || m.st.pending.minVersion() == m.st.current.minVersion()):
		m.Fatalf("rule 1: a start after a clean run waits, with the doubt %d", m.st.doubt)
	}
	m.sameGame = false
}

// end ends the run with that Close, or with none.
func (m *model) end(closed bool) {
	m.lastRun = "other"
	if !closed && m.endedRefreshes == 0 && !m.st.gameDecides() && m.noted {
		m.lastRun = "died before its refresh had ended"
	} else if closed && m.answered && m.st.unfit == noDoubt {
		m.lastRun = "clean"
	}
	if closed {
		m.save()
	}
	m.stored.died = m.noted && (!closed || m.st.countsAsDeath(Clean))
	if m.trial {
		m.stored.failedTrials++
	}
	m.running, m.fetching, m.preparing = false, nil, nil
}

func (m *model) save() {
	if m.st.current != nil {
		m.stored.slots, m.stored.accepted = m.st.slots, m.st.accepted
	}
}

// send takes a step, carries out its effects, and checks what must always hold.
func (m *model) send(e event) error {
	before := m.st
	st, effects, err := step(before, e, m.now)
	m.st = st
	for _, e := range effects {
		switch e := e.(type) {
		case fetch:
			if m.fetching != nil {
				m.Fatal("two fetches are under way")
			}
			m.fetching = &e.state
		case prepare:
			m.preparing = &e.state
		case stopPreparing:
			m.preparing = nil
		case save:
			m.save()
		case record:
			m.stored.verdicts = m.stored.verdicts.of(e.judge).with(e.ruling).with(e.ruling)
		case endRefresh:
			m.endedRefreshes = e.number
		case answerRequests:
			m.answered = true
		case dropNote:
			m.noted = false
		case beginTrial:
			m.trial = true
		case passTrial:
			m.trial = false
		}
	}
	m.check(before, e)
	return err
}

func (m *model) check(before state, e event) {
	st := m.st
	if (st.pending == nil) != (st.stage == noUpdate) || (st.stage == preparing) != (m.preparing != nil) || st.pending.sameAs(st.current) {
		m.Fatalf("the update's stage %d does not fit its index or its preparation", st.stage)
	}
	if st.requested > m.endedRefreshes && m.fetching == nil && m.preparing == nil {
		m.Fatal("a refresh will never end")
	}
	if st.failure != nil && st.fetch == idle && st.due.IsZero() && m.preparing == nil {
		m.Fatal("a failure will never be retried")
	}
	if !m.answered && st.fetch != receiving && st.wait(m.now) > patientWait {
		m.Fatal("rule 1: the first requests wait without a bound")
	}
	if st.activation == Ask && m.preparing != nil && st.unfit == noDoubt && !m.agreed {
		m.Fatal("an update downloads that the game has not agreed to")
	}
	if before.phase == reading || before.current == nil {
		return
	}
	if st.current == nil {
		m.Fatal("the run has lost its index")
	}
	_, isRejection := e.(rejected)
	ended, _ := e.(preparationEnded)
	makesRoom := before.unfit != noDoubt && isDiskFull(ended.err)
	if moved := !st.current.hasText(before.current.origin.Text); moved && !isRejection && !makesRoom {
		if !m.ready[st.current.origin.Text] || st.isSetAside(st.current) {
			m.Fatal("an index became current that was set aside, or before its kept content was local")
		}
		if m.preparedWith[st.current.origin.Text] != len(st.secrets) {
			m.Fatal("an index became current that was prepared before a bundle was unlocked")
		}
		if _, asked := e.(activated); !asked && st.activation == Manual && before.phase == running && before.unfit == noDoubt {
			m.Fatal("the index changed in manual mode")
		}
	}
}

func (m *model) endFetch() {
	asked, result := *m.fetching, fetchEnded{verdicts: m.stored.verdicts, rulings: m.st.rulings}
	m.fetching = nil
	if m.down {
		result.err = transport.ErrOffline
		_ = m.send(result)
		return
	}
	text, _ := m.head.Encode(modelKey)
	head, _ := release.DecodeHead(text)
	at := m.config.address.first(asked.profile)
	accepted, err := m.config.trust.accepts(head, at, asked, m.now)
	if result.err = err; accepted {
		o, _ := head.IndexFor(asked.profile.ClientVersion)
		from := origin{Text: o.SHA256, URL: at.id, From: at.id, Head: text, Binary: asked.binary(), Client: asked.profile.ClientVersion}
		result.named = cmp.Or(asked.known(from), withContent(newRevision(new(content), from)))
	}
	free := m.st.activation == Automatic || !m.answered
	_ = m.send(result)
	m.sameGame = accepted
	if r := result.named; r.isLoaded() && !m.st.isSetAside(r) && free {
		if have, need := m.st.active().minVersion(), r.minVersion(); release.CompareVersions(have, need) < 0 {
			m.Fatalf("rule 2: the program runs on content for version %q, and the host has some for %q", have, need)
		}
	}
	if r := result.named; r.isLoaded() && !m.st.isSetAside(r) && m.st.activation == Automatic && !m.st.newest().hasText(r.origin.Text) {
		m.Fatal("rule 3: the newest index is not the host's")
	}
}

func (m *model) endPreparation(err error) {
	job, text := m.preparing.job, m.preparing.pending.origin.Text
	switch {
	case m.down:
		err = transport.ErrOffline
	case m.pruned[text]:
		err = transport.ErrNotFound
	}
	m.ready[text], m.preparedWith[text] = m.ready[text] || err == nil, len(m.preparing.secrets)
	_ = m.send(preparationEnded{job, err, isOffline(err)})
}

func (m *model) reject() {
	bad, good := m.st.active(), m.st.withText(m.st.verdicts.Confirmed)
	wasCurrent := bad == m.st.current
	if err := m.send(rejected{bad.origin.Text.String(), m.st.previous, m.st.previous}); err != nil {
		return
	}
	if m.st.active().hasText(bad.origin.Text) {
		m.Fatal("rule 4: a rejection has done nothing")
	}
	if wasCurrent && good != nil && good != m.st.pending && m.baked == nil && !good.hasText(bad.origin.Text) && !m.st.isSetAside(good) &&
		!m.st.current.hasText(good.origin.Text) {
		m.Fatal("rule 4: a rejection has not gone back to the last confirmed index")
	}
}

// heal checks that, whatever has happened, the next release reaches the player.
func (m *model) heal() {
	m.down, m.now = false, m.now.Add(time.Hour)
	if m.head.Sequence > 1000 { // the wrong head is replaced by one from the real history
		m.head.Sequence = uint64(len(m.history))
	}
	ranges := slices.Clone(m.head.Indexes)
	for i := range ranges {
		ranges[i].SHA256 = release.Sum(fmt.Append(nil, "fix", i))
	}
	m.setHead(ranges)
	if !m.running {
		m.open()
	}
	_ = m.send(refreshRequested{})
	for m.fetching != nil {
		m.endFetch()
	}
	if m.st.pending != nil && m.st.activation == Ask {
		m.agreed = true
		_ = m.send(agreed{m.named().String()})
	}
	for m.preparing != nil {
		m.endPreparation(nil)
	}
	if err := m.send(activated{m.named().String()}); err != nil || !m.answered || m.noted || m.st.failure != nil {
		m.Fatalf("rule 5: the fix has not arrived: %v, %v", err, m.st.failure)
	}
}

func (m *model) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){}
	add := func(name string, weight int, possible func() bool, do func()) {
		for i := range weight {
			actions[fmt.Sprint(name, " ", i)] = func(t *rapid.T) {
				if !possible() {
					t.Skip()
				}
				do()
			}
		}
	}
	always, off, on := func() bool { return true }, func() bool { return !m.running }, func() bool { return m.running }
	playing := func() bool { return m.running && m.answered && m.st.current != nil }
	add("publish", 3, always, func() { m.publish(rapid.SampledFrom([]string{"", "", "2", "3"}).Draw(m.T, "for version")) })
	add("roll back", 1, always, func() { m.setHead(rapid.SampledFrom(m.history).Draw(m.T, "to")) })
	add("prune", 1, always, func() {
		for _, r := range slices.Concat(m.history...) {
			m.pruned[r.SHA256] = !slices.ContainsFunc(m.head.Indexes, func(live release.Range) bool { return live.SHA256 == r.SHA256 })
		}
	})
	add("publish a wrong head", 1, func() bool { return m.head.Sequence < 1000 }, func() {
		m.head.Sequence, m.head.Published = 1_000_000, m.now.AddDate(70, 0, 0)
	})
	add("make the destination anew", 1, always, func() { m.head.Sequence = 0; m.publish("") })
	add("outage", 1, always, func() { m.down = !m.down })
	add("install", 1, off, m.install)
	add("open", 6, off, m.open)
	add("crash", 1, on, func() { m.end(false) })
	add("close", 1, on, func() { m.end(true) })
	add("wait", 2, on, func() {
		m.now = m.now.Add(min(m.st.wait(m.now), time.Minute))
		_ = m.send(timePassed{})
	})
	add("answer", 1, func() bool { return m.fetching != nil && !m.down }, func() { _ = m.send(hostAnswered{}) })
	add("end the fetch", 6, func() bool { return m.fetching != nil }, m.endFetch)
	add("end the preparation", 5, func() bool { return m.preparing != nil }, func() {
		m.endPreparation(rapid.SampledFrom([]error{nil, nil, nil, cache.ErrDiskFull, errors.New("HTTP 500")}).Draw(m.T, "error"))
	})
	add("refresh", 3, on, func() { _ = m.send(refreshRequested{}) })
	add("keep", 1, on, func() { _ = m.send(keptGrew{}) })
	add("unlock", 2, playing, func() { _ = m.send(keyGiven{seal.Secret{rapid.ByteMax(2).Draw(m.T, "key")}}) })
	add("join parts", 1, on, func() { _ = m.send(partsJoined{}) })
	add("pause", 1, on, func() { _ = m.send(pauseSet(!m.st.paused)) })
	add("change the language", 1, on, func() {
		p := m.st.profile
		p.Language = rapid.SampledFrom([]string{"en", "de"}).Draw(m.T, "language")
		_ = m.send(profileSet{p})
	})
	add("activate", 2, func() bool { return playing() && m.st.stage == prepared }, func() { _ = m.send(activated{m.st.pending.origin.Text.String()}) })
	add("confirm", 2, playing, func() { _ = m.send(confirmed{m.st.active().origin.Text}) })
	add("reject", 1, playing, m.reject)
	return actions
}

func TestTheRulesHoldOverAGamesLife(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), pruned: map[release.Digest]bool{}, ready: map[release.Digest]bool{},
			config: config{
				activation:  rapid.SampledFrom([]Activation{Automatic, Automatic, Manual, Ask}).Draw(t, "activation"),
				mustConfirm: rapid.Bool().Draw(t, "must confirm"), address: Address{template: "https://host/live.json"},
			},
		}
		if rapid.Bool().Draw(t, "has a key") {
			m.config.trust.keys = []ed25519.PublicKey{modelKey.Public().(ed25519.PublicKey)}
		}
		m.publish("")
		m.install()
		for range 3 { // a life is longer than the usual sequence
			t.Repeat(m.actions())
		}
		m.heal()
	})
}
