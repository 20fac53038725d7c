package indexes

import (
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/page"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

func TestOnlyTheFirstStartOfAVersionWaitsForTheHost(t *testing.T) {
	c, profile := config{activation: Ask, address: Address{template: "https://host/live.json"}}, index.Profile{ClientVersion: "1.1"}
	fetchedBy := func(version string) *revision {
		text, at := release.Sum([]byte(version)), c.address.first(profile)
		head := &release.Head{Channel: "live", Indexes: []release.Range{{Object: release.Object{SHA256: text}}}}
		return &revision{new(content), origin{Text: text, URL: at.id, From: at.id, Client: version}, head}
	}
	for story, want := range map[string]struct {
		slots
		doubt
	}{
		"the first start":               {slots{current: fetchedBy("1.0")}, olderThanProgram},
		"an update has been declined":   {slots{current: fetchedBy("1.0"), pending: fetchedBy("1.1")}, noDoubt},
		"an update has been rejected":   {slots{current: fetchedBy("1.0"), aside: fetchedBy("1.1")}, noDoubt},
		"another version declined one":  {slots{current: fetchedBy("1.1"), pending: fetchedBy("1.2")}, noDoubt},
		"an older version declined one": {slots{current: fetchedBy("0.9"), pending: fetchedBy("1.0")}, olderThanProgram},
	} {
		if st, _ := start(found{slots: want.slots}, c, profile, time.Now()); st.doubt != want.doubt {
			t.Errorf("%s: the doubt is %d, want %d", story, st.doubt, want.doubt)
		}
	}
}

func TestAPageWaitsForTheReleaseThatItsProgramNeeds(t *testing.T) {
	now := time.Now()
	date := func(number int) time.Time { return now.Add(time.Duration(number-10) * time.Minute) }
	text := func(number int) release.Digest { return release.Sum([]byte{byte(number)}) }

	// A visit has a program, the release of its page, and the host's head with the content of some release.
	type visit struct {
		program, page, head, content int
		waits                        bool
		runs                         int
	}
	for story, c := range map[string]struct {
		activations []Activation
		visits      []visit
	}{
		"the head arrives after the page": {[]Activation{Automatic, Ask, Manual}, []visit{{2, 2, 1, 1, true, 1}, {2, 2, 2, 2, true, 2}, {2, 2, 2, 2, false, 2}}},
		"a rollback":                      {[]Activation{Automatic, Ask, Manual}, []visit{{2, 2, 3, 1, true, 1}, {2, 2, 3, 1, false, 1}}},
		"only the content is new":         {[]Activation{Automatic}, []visit{{1, 2, 2, 2, true, 2}}},
		"the game chooses until its program is new": {
			[]Activation{Ask, Manual}, []visit{{1, 2, 1, 1, false, 1}, {1, 2, 2, 2, false, 1}, {1, 2, 2, 2, false, 1}, {2, 2, 2, 2, true, 2}},
		},
	} {
		for _, activation := range c.activations {
			var stored slots
			for i, v := range append([]visit{{1, 1, 1, 1, false, 1}}, c.visits...) {
				config := config{
					activation: activation, address: Address{template: "https://host/live.json"},
					builtWith: page.Build{Index: text(v.page), Published: date(v.page), Program: text(100 + v.program)},
				}
				at := config.address.first(index.Profile{})
				head := &release.Head{Channel: "live", Sequence: uint64(v.head), Published: date(v.head), Indexes: []release.Range{{Object: release.Object{SHA256: text(v.content)}}}}
				named := &revision{&content{Snapshot: new(view.Snapshot)}, origin{Text: text(v.content), URL: at.id, From: at.id}, head}

				st, _ := start(found{slots: stored}, config, index.Profile{}, now)
				waits := st.doubt == olderThanProgram
				st, _, _ = step(st, loaded{state: st}, now)
				st, _, _ = step(st, fetchEnded{named: named}, now)
				if waits != v.waits || !st.active().hasText(text(v.runs)) {
					t.Errorf("%s, with activation %d: visit %d waits: %t, and runs release %d: %t", story, activation, i, waits, v.runs, st.active().hasText(text(v.runs)))
				}
				st, _, _ = step(st, preparationEnded{job: st.job}, now)
				stored = st.slots
			}
		}
	}
}
