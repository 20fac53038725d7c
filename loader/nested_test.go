package loader_test

import (
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
)

// nested decodes "x @y" as x and then y, which it finds beside its own concept.
var nested loader.Decoder[string]

func init() {
	nested = loader.NewDecoder(loader.Phases[string, string]{Decode: func(src *loader.Source) (string, error) {
		data, err := src.Bytes()
		own, other, found := strings.Cut(string(data), "@")
		if err != nil || !found {
			return own, err
		}
		rest, err := loader.Load(src.Scope(), path.Join(path.Dir(src.Concept()), other), nested).Wait(src.Context())
		return own + rest, err
	}})
}

// viaFS decodes any concept as the text of "c".
var viaFS = loader.NewDecoder(loader.Phases[string, string]{Decode: func(src *loader.Source) (string, error) {
	data, err := fs.ReadFile(src.Scope().FS(), "c")
	return string(data), err
}})

func TestADecoderLoadsOtherConcepts(t *testing.T) {
	w, l := textWorld(t, "x/a", "a @b", "x/b", "b @c", "x/c", "x", "y/a", "a @b", "y/b", "y", "ping", "@pong", "pong", "@ping", "lost", "@nowhere")
	scope := l.NewScope()
	x, y := loader.Load(scope, "x/a", nested), loader.Load(scope, "y/a", nested)
	w.play(l, "both are ready", scope.Ready)
	equalLists(t, "values", []string{value(x), value(y)}, "a b x", "a y")

	ping, pong := loader.Load(scope, "ping", nested), loader.Load(scope, "pong", nested)
	for _, h := range []loader.Handle[string]{ping, pong} {
		_, err := h.Wait(w.ctx)
		mentions(t, err, "the concept itself")
	}
	_, err := loader.Load(scope, "lost", nested).Wait(w.ctx)
	is(t, err, fs.ErrNotExist)
}

func TestAValueIsDecodedAgainWhenWhatItReadChanges(t *testing.T) {
	w, l := textWorld(t, "a", "a @b", "b", "b @c", "c", "1", "same", "s")
	following, fixed, c := l.NewScope(loader.Follow), l.NewScope(), newCounter()
	a, read, old := loader.Load(following, "a", nested), loader.Load(following, "same", viaFS), loader.Load(fixed, "a", nested)
	loader.Load(following, "same", c.Decoder)
	w.play(l, "all are ready", func() bool { return following.Ready() && fixed.Ready() })

	w.putText("a", "a @b", "b", "b @c", "c", "2", "same", "s")
	w.must(l.Refresh(w.ctx))
	w.play(l, "the change shows", func() bool { return value(a) != "a b 1" })
	equalLists(t, "values", []string{value(a), value(read), value(old)}, "a b 2", "2", "a b 1")
	equal(t, "decodes of what did not change", c.decodes.Load(), 1)
	probe.Of(l).Reload("same")
	w.play(l, "a reload decodes it again", func() bool { return c.decodes.Load() == 2 && c.live.Load() == 1 })
}

func TestWhatADecoderCannotDownloadHoldsTheSwapUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "@c", "b", "b1", "c", "c1")
		l := host.open(t, nil)
		scope := l.NewScope(loader.Follow)
		a, b, read := loader.Load(scope, "a", nested), loader.Load(scope, "b", text), loader.Load(scope, "a", viaFS)
		playFor(l, 0)
		shown := func() string { return value(a) + value(b) + value(read) }

		host.putText("a", "@c", "b", "b2", "c", "missing/c2")
		host.set("/missing/c2", "")
		is(t, l.Refresh(t.Context()), nil)
		playFor(l, time.Minute)
		is(t, a.Err(), loader.ErrNotOnHost)
		equal(t, "values", shown(), "c1b1c1")
		host.set("/missing/c2", "c2")
		playFor(l, time.Hour)
		equal(t, "values", shown(), "c2b2c2")
	})
}

func TestAValueMadeFromAStandInIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"satchel.toml": []byte("[[asset]]\nfiles = '{language}/c'\nconcept = 'c'\n"), "a": []byte("@c"), "en/c": []byte("en"), "de/c": []byte("de")})
	l := w.open()
	w.must(l.Keep(loader.Everything()).Wait(w.ctx))
	l.SetOffline(true)
	l.PauseBackground(true) // so that only the handles ask for it
	w.must(l.SetProfile(loader.Profile{Language: "de"}))
	scope := l.NewScope(loader.Follow)
	a, read := loader.Load(scope, "a", nested), loader.Load(scope, "a", viaFS)
	w.play(l, "both are ready", scope.Ready)
	equal(t, "values offline", value(a)+value(read), "enen")
	l.SetOffline(false)
	w.play(l, "both are put right", func() bool { return value(a)+value(read) == "dede" })
}

func TestTheMemoryBudgetCountsWhatADecoderLoaded(t *testing.T) {
	w := newWorld(t)
	w.putText("map", "@big", "big", strings.Repeat("x", 1000))
	w.config.MemoryBudget = 500
	l := w.open()
	scope := l.NewScope()
	loader.Load(scope, "map", nested)
	w.play(l, "it is ready", scope.Ready)
	scope.Close()
	w.play(l, "the budget is kept", func() bool { return l.Stats().DecodedBytes <= 500 })
}

func TestAValueIsDecodedAgainWhenAFolderThatItListedChanges(t *testing.T) {
	w, l := textWorld(t, "walk", "w", "frames/1", "1")
	lister := loader.NewDecoder(loader.Phases[int, int]{Decode: func(src *loader.Source) (int, error) {
		frames, err := fs.Glob(src.Scope().FS(), "frames/*")
		return len(frames), err
	}})
	h := loader.Load(l.NewScope(loader.Follow), "walk", lister)
	w.play(l, "it has one frame", func() bool { return value(h) == 1 })
	w.putText("walk", "w", "frames/1", "1", "frames/2", "2")
	w.must(l.Refresh(w.ctx))
	w.play(l, "it has two", func() bool { return value(h) == 2 })
}
