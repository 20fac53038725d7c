//go:build !wasm

package console

import (
	"errors"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/loader"
)

func TestWhatIsUsedIsInTheOrderOfAskingHoweverLongItTook(t *testing.T) {
	g, start := newGame(t, Config{}), time.Now()
	g.publish(map[string]string{
		"satchel.toml": "core = 'logo'\nneeds = { logo = 'font' }",
		"logo":         "1", "font": "2", "music": "3", "title": "4", "button": "5", "level": "6",
	})
	check(t, g.Refresh(t.Context()))
	load := func(concept string, asked, ended time.Duration) {
		g.server.play.add(probe.Event{Concept: concept, Stage: probe.Local, Source: probe.FromCache, Bytes: 1, Time: start.Add(ended), Wait: ended - asked})
	}
	const ms = time.Millisecond
	load("logo", 0, ms)
	load("font", 0, ms)
	load("title", 2000*ms, 2001*ms)
	load("music", 5*ms, 3005*ms)
	load("button", 4000*ms, 4002*ms)
	load("level", 5010*ms, 5011*ms)
	load("title", 6000*ms, 6100*ms)
	var got []string
	for _, row := range result[protocol.List[protocol.Concept]](g.dial(), "list used").Rows {
		got = append(got, row.Concept)
	}
	equal(t, got, []string{"music", "title", "button", "level"})
}

func TestALoadThatFailsIsAUse(t *testing.T) {
	g := newGame(t, Config{})
	g.SetOffline(true)
	_, err := g.Bytes(t.Context(), "forest/tree")
	equal(t, errors.Is(err, loader.ErrOffline), true)
	equal(t, g.dial().run("list unused forest/t"), `{"rows":[]}`)
}

func TestAPrefetchIsNoUse(t *testing.T) {
	g := newGame(t, Config{})
	check(t, g.Prefetch(loader.Bundles("forest")).Wait(t.Context()))
	g.text("forest/tree")
	c := g.dial()
	equal(t, c.run("list unused forest/"), `{"rows":[{"concept":"forest/rock","size":7}]}`)
	equal(t, c.run("list used"), `{"rows":[{"concept":"forest/tree","size":3}]}`)
}
