//go:build !wasm

package console

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/loader"
)

func TestStatusDescribesTheLoader(t *testing.T) {
	g := newGame(t, Config{Name: "quest"})
	g.text("forest/rock")
	status := result[protocol.Status](g.dial(), "status")
	info, _ := g.Index()
	equal(t, []string{status.Name, status.Profile.Language, status.Index.ID}, []string{"quest", "en", info.ID})
	equal(t, []int64{int64(status.PID), status.Stats.Misses, status.Cache.Bytes}, []int64{int64(os.Getpid()), 1, 7})
}

func TestListSelectsAndLimits(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	equal(t, c.run("list concepts text/"), `{"rows":[{"concept":"text/hello","size":5,"variant":{"language":"en"}}]}`)
	equal(t, c.run("list --limit 1"), `{"rows":[{"concept":"forest/rock","size":7}],"more":true}`)
	equal(t, result[protocol.List[protocol.Concept]](c, "list concepts forest --limit 2").More, false)
	equal(t, c.run("list bundles"), `{"rows":[{"bundle":"forest","concepts":2,"auto":false}]}`)
	equal(t, c.run("list loaded"), `{"rows":[]}`)

	g.until("the tree shows", shows(loader.Load(g.NewScope(), "forest/tree", readText), "oak"))
	row := result[protocol.List[probe.Handle]](c, "list loaded").Rows[0]
	equal(t, []string{row.Concept, row.Type, row.State}, []string{"forest/tree", "string", "ready"})
}

func TestWrongArgumentsAreNamed(t *testing.T) {
	c := newGame(t, Config{}).dial()
	for line, text := range map[string]string{
		"explain": "too few", "status now": "too many", "list things": `"things"`, "list --limit": "number", "list --limit 0": "number",
		"list a b c": "too many", "profile de": "language=de", "date 24/12/2027": "not a date", "offline maybe": "neither",
		"throttle fast": "not a size", "evict --bundle": "--all alone", "hold thing x": "kind", "push forest/tree": "needs data",
		"drop concept forest/tree": "number",
	} {
		c.fails(line, protocol.Usage, text)
	}
	c.fails("dance", protocol.UnknownCommand, "help")
	for _, name := range []string{"explain", "load", "reload", "push", "pull", "evict", "hold concept", "read download"} {
		c.fails(name+" forest/tre", protocol.Failed, "forest/tree")
	}
}

func TestExplainSaysWhy(t *testing.T) {
	c := newGame(t, Config{}).dial()
	c.run("profile language=de-AT")
	if text := result[protocol.Explanation](c, "explain text/hello").String(); !strings.Contains(text, "de-AT falls back to de") {
		t.Fatal(text)
	}
}

func TestLoadHoldsContentUntilUnload(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	equal(t, c.run("load forest/tree forest/rock"), `[{"concept":"forest/tree","size":3},{"concept":"forest/rock","size":7}]`)
	equal(t, c.run("evict --all"), `{"freedBytes":0}`)
	g.dial().run("unload forest/rock")
	g.until("the rock can be evicted", func() bool { return result[protocol.Evicted](c, "evict --bundle forest").FreedBytes == 7 })
	c.fails("unload forest/rock", protocol.Failed, "no tool has loaded")

	check(t, g.server.Close())
	equal(t, len(g.server.probe.Handles()), 0)
}

func TestEvictedContentIsDownloadedAgain(t *testing.T) {
	g := newGame(t, Config{})
	g.text("forest/tree")
	equal(t, g.dial().run("evict forest/tree"), `{"freedBytes":3}`)
	equal(t, g.text("forest/tree"), "oak")
	equal(t, g.Stats().Misses, 2)
}

func TestReloadDecodesAgain(t *testing.T) {
	g := newGame(t, Config{})
	var decodes atomic.Int32
	h := loader.Load(g.NewScope(), "forest/tree", loader.DecodeFunc(func(io.Reader) (int32, error) { return decodes.Add(1), nil }))
	g.until("it is decoded", shows(h, 1))
	equal(t, len(result[[]probe.Handle](g.dial(), "reload forest/tree")), 1)
	g.until("it is decoded again", shows(h, 2))
}

func TestPushOverridesUntilRevert(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	h := loader.Load(g.NewScope(), "forest/tree", readText)
	g.until("the tree shows", shows(h, "oak"))
	check(t, c.push("push forest/tree", []byte("birch")))
	g.until("the override shows", shows(h, "birch"))
	equal(t, c.run("list overrides"), `{"rows":["forest/tree"]}`)
	equal(t, result[protocol.Explanation](c, "explain forest/tree").Overridden, true)
	c.run("revert")
	g.until("the tree is back", shows(h, "oak"))
	c.fails("revert forest/tree", protocol.Failed, "not overridden")
}

func TestPayloadsOfEverySizeComeBackUnchanged(t *testing.T) {
	c := newGame(t, Config{}).dial()
	equal(t, string(c.pull("pull text/hello")), "hello")
	for _, size := range []int{0, 1, protocol.DataSize - 1, protocol.DataSize, protocol.DataSize + 1, 5 * protocol.DataSize} {
		data := make([]byte, size)
		rand.Read(data)
		check(t, c.push("push forest/tree", data))
		if !bytes.Equal(c.pull("pull forest/tree"), data) {
			t.Errorf("%d bytes changed on the way", size)
		}
	}
}

func TestProfileArmAndDateChangeWhatTheGameGets(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	for _, step := range []struct{ line, concept, want string }{
		{"profile Lang=de quality=low", "text/hello", "hallo!"},
		{"arm shop cheap", "shop/price", "5"},
		{"arm SHOP", "shop/price", "10"},
		{"date 2090-12-24", "themes/title", "snow"},
		{"date 2090-12-01T00:30+01:00", "themes/title", "plain"},
		{"date 2090-12-01T00:30", "themes/title", "snow"},
		{"date now", "themes/title", "plain"},
	} {
		c.run(step.line)
		equal(t, g.text(step.concept), step.want)
	}
	c.fails("arm shopp cheap", protocol.Failed, `no split with the variable "shopp": it has shop`)
	c.fails("arm language fr", protocol.Failed, "no split")
	c.fails("arm shop Cheap", protocol.Failed, `no arm "Cheap": it has control, cheap`)
	c.fails("profile language=en Quality=lo", protocol.Failed, `no quality "lo": it has high, low, medium`)
	c.fails("profile language=en client-version=banana", protocol.Failed, "banana")
	p := result[protocol.Profile](c, "profile platform=toaster")
	equal(t, p, protocol.Profile{Language: "de", Quality: "low", Platform: "toaster"})
}

func TestAGamesOwnTiersCanBeChosen(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	g.publish(map[string]string{"satchel.toml": "qualities = ['potato', 'ultra']\n" + sources["satchel.toml"]})
	c.run("refresh")
	equal(t, result[protocol.Profile](c, "profile quality=ultra").Quality, "ultra")
	check(t, g.SetProfile(loader.Profile{Qualities: []string{"retro", "modern"}}))
	equal(t, result[protocol.Profile](c, "profile quality=retro").Quality, "retro")
}

func TestStatusShowsTheBandwidthLimitWhoeverSetIt(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	limit := func() int64 { return result[protocol.Status](c, "status").BytesPerSecond }
	g.SetBandwidth(123_456)
	equal(t, limit(), 123_456)
	c.run("throttle 2kB")
	equal(t, limit(), 2000)
	c.run("throttle off")
	equal(t, limit(), 0)
}

func TestOfflineCutsTheNetwork(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	c.run("offline on")
	if _, err := g.Bytes(t.Context(), "forest/tree"); !errors.Is(err, loader.ErrOffline) {
		t.Fatal(err)
	}
	c.fails("load forest/tree", protocol.Failed, "offline")
	c.run("offline off")
	c.run("load forest/tree")
}

func TestThrottleHoldsADownloadBackWhileAHandleFollowsIt(t *testing.T) {
	g := newGame(t, Config{})
	c := g.dial()
	film := make([]byte, 2<<20)
	rand.Read(film)
	g.publish(map[string]string{"film": string(film)})
	equal(t, result[protocol.Refreshed](c, "refresh").Changed, true)
	equal(t, result[protocol.Refreshed](c, "refresh").Changed, false)

	equal(t, c.run("throttle 8 kbit"), `{"bytesPerSecond":1000}`)
	c.run("hold download film")
	state := func() protocol.DownloadState { return result[protocol.DownloadState](c, "read 1") }
	equal(t, state().State, "idle")
	loader.Load(g.NewScope(), "film", readText)
	g.until("it runs", func() bool { return state().State == "running" })
	equal(t, result[protocol.List[probe.Download]](c, "list downloads").Rows[0].Concept, "film")
	c.run("throttle off")
	g.until("it is done", func() bool { return state() == protocol.DownloadState{State: "done", Bytes: 2 << 20, Total: 2 << 20} })
}

func TestTraceHoldsRequestsAsBalancedSpans(t *testing.T) {
	g := newGame(t, Config{})
	g.until("the tree shows", shows(loader.Load(g.NewScope(), "forest/tree", readText), "oak"))
	var file traceFile
	check(t, json.Unmarshal(g.dial().pull("trace"), &file))
	equal(t, []int{file.Version, len(file.Loaded), file.Status.Cache.Objects}, []int{1, 1, 1})
	var phases []string
	for _, e := range file.TraceEvents {
		if e.Name == "forest/tree: decoding" {
			phases = append(phases, e.Phase)
		}
	}
	equal(t, phases, []string{"b", "e"})
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/console.md")
	check(t, err)
	rows := result[[]protocol.Help](newGame(t, Config{}).dial(), "help")
	equal(t, slices.ContainsFunc(rows, func(h protocol.Help) bool { return h.Command == "status" }), true)
	for _, row := range rows {
		if !bytes.Contains(manual, []byte("| `"+row.Command)) {
			t.Errorf("no row for %s", row.Command)
		}
	}
}

func TestTheSpecificationNamesEveryFieldOfAResult(t *testing.T) {
	manual, err := os.ReadFile("../../internal/console/protocol/README.md")
	check(t, err)
	_, results, _ := strings.Cut(string(manual), "## Results")
	words := strings.FieldsFunc(results, func(r rune) bool { return !unicode.IsLetter(r) })
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice:
			visit(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if name != "" && name != "-" && !slices.Contains(words, name) {
					t.Errorf("the protocol's README lacks the field %q of %v", name, typ)
				}
				if field.IsExported() {
					visit(field.Type)
				}
			}
		}
	}
	for _, result := range []any{
		protocol.Status{}, protocol.Events{}, protocol.List[probe.Download]{}, protocol.Bundle{}, protocol.Sized{}, protocol.Help{}, protocol.Network{},
		protocol.Refreshed{}, protocol.Evicted{}, protocol.Change{}, protocol.ConceptState{}, protocol.DownloadState{}, protocol.Explanation{},
	} {
		visit(reflect.TypeOf(result))
	}
}
