//go:build !wasm

package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
)

var errEnough = errors.New("seen enough")

func TestAWatchedObjectReportsEachChangeAndItsEnd(t *testing.T) {
	g := newGame(t, Config{})
	g.play()
	player := struct{ Health int }{10}
	unregister := g.server.Register("player", func() any { return &player })
	c := g.dial()
	equal(t, c.run("list objects"), `{"rows":["player"]}`)
	equal(t, c.run("hold object player"), `{"handle":1,"kind":"object","name":"player"}`)
	equal(t, c.run("read 1"), `{"Health":10}`)

	var seen []string
	steps := []func(){func() { player.Health = 7 }, unregister}
	_, err := c.Do(t.Context(), ctl.Request{Name: "watch", Args: []string{"1"}, Event: func(event json.RawMessage) error {
		var change protocol.Change
		if err := json.Unmarshal(event, &change); err != nil {
			return err
		}
		seen = append(seen, string(change.Value)+change.Error)
		if len(seen) > len(steps) {
			return errEnough
		}
		g.server.probe.Post(steps[len(seen)-1])
		return nil
	}})
	equal(t, err, errEnough)
	equal(t, seen, []string{`{"Health":10}`, `{"Health":7}`, `the object "player" is gone`})

	g.server.Register("player", func() any { return "another" })
	unregister()
	c.fails("read 1", protocol.Failed, "gone")
	equal(t, c.run("read object player"), `"another"`)
}

func TestAHeldConceptFollowsTheProfile(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	c.run("hold concept text/hello")
	c.run("load text/hello")
	state := result[protocol.ConceptState](c, "read 1")
	equal(t, state.Cached && state.Size == 5 && len(state.Loaded) == 1, true)
	c.run("profile language=de")
	equal(t, result[protocol.ConceptState](c, "read 1").Variant["language"], "de")
}

func TestHandlesAreBoundedAndPrivateToAConnection(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	for range maxHandles {
		c.run("hold concept forest/tree")
	}
	c.fails("hold concept forest/tree", protocol.Limit, "drop some")
	c.fails("watch"+strings.Repeat(" 1", maxWatched+1), protocol.Limit, "at most")
	g.dial().fails("read 1", protocol.Failed, "no handle")
	c.run("drop 1 2")
	c.fails("read 1", protocol.Failed, "no handle")
	equal(t, result[protocol.Held](c, "hold concept forest/tree").Handle, maxHandles+1)
	equal(t, len(result[protocol.List[protocol.Held]](c, "list held").Rows), maxHandles-1)
}

func TestEventsStartWithTheBacklogAndLeaveTheClientFree(t *testing.T) {
	g := newGame(t, Config{})
	g.text("forest/tree")
	c := g.dial()
	var arrived []string
	equal(t, c.Events(t.Context(), func(batch protocol.Events) error {
		for _, e := range batch.Events {
			if e.Stage == probe.Local {
				arrived = append(arrived, e.Concept+" "+string(e.Source))
				if len(arrived) == 2 {
					return errEnough
				}
				c.pull("pull forest/rock")
			}
		}
		return nil
	}), errEnough)
	equal(t, arrived, []string{"forest/tree network", "forest/rock network"})
}

func TestEachDownloadIsReportedOnceAndAFallbackIsNamed(t *testing.T) {
	log := eventLog{fallbacks: map[string]probe.Event{}}
	queue := func(concept string) { log.add(probe.Event{Concept: concept, Stage: probe.Queued}) }
	arrive := func(concept string, object byte) {
		log.add(probe.Event{Concept: concept, Stage: probe.Local, Source: probe.FromNetwork, Object: cache.Digest{object}})
	}
	for _, concept := range []string{"a", "a", "twin of a", "b"} {
		queue(concept)
	}
	arrive("a", 1)
	log.add(probe.Event{Concept: "b", Stage: probe.Fallback, When: map[string]string{"language": "en"}})
	arrive("b", 2)
	arrive("a", 1)
	arrive("twin of a", 1)
	queue("b") // it was evicted
	arrive("b", 2)
	var got []string
	batch, _ := log.since(0, batchSize)
	for _, e := range batch.Events {
		if e.Stage != probe.Queued {
			got = append(got, fmt.Sprint(e.Concept, " ", e.Shared, " ", e.Fallback["language"]))
		}
	}
	equal(t, got, []string{"a false ", "b false en", "a true ", "twin of a true ", "b false "})
}

func TestASlowWatcherIsToldExactlyWhatItLost(t *testing.T) {
	const total = 50 * eventLogSize
	g := newGame(t, Config{})
	var next, lost uint64
	flooded := false
	equal(t, g.dial().Events(t.Context(), func(batch protocol.Events) error {
		for i := 0; !flooded && i < total; i++ { // while this watcher reads nothing
			g.server.events.add(probe.Event{Concept: strconv.Itoa(i)})
		}
		flooded, next, lost = true, next+batch.Lost, lost+batch.Lost
		for _, e := range batch.Events {
			equal(t, e.Concept, strconv.FormatUint(next, 10))
			next++
		}
		if next == total {
			return errEnough
		}
		return nil
	}), errEnough)
	if lost == 0 {
		t.Fatal("no event was lost, so the queue has no bound")
	}
}
