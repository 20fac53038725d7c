package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// bigEdition has each kind of file that an update brings in its own way. A third of the small ones change each time.
func bigEdition(n uint64) files {
	content := files{
		"satchel.toml": []byte("core = ['menu']\n[[bundle]]\nname = 'menu'\n[[bundle]]\nname = 'kept'\n[[bundle]]\nname = 'extra'\nauto = true\n"),
		"menu/text":    slices.Concat(prose(1, 300_000), prose(n, 2000)),
		"kept/film":    slices.Concat(noise(2, 1<<20), noise(100+n, 400_000), noise(3, 1<<20)),
		"extra/tune":   noise(200+n, 300_000),
		"lazy/level":   noise(300+n, 1<<20),
	}
	for i := range uint64(90) {
		content[fmt.Sprint("kept/sprite", i)] = noise(1000*i+n*((i+1)%3/2), 4000)
	}
	return content
}

func (w *world) assetBytes() (sum int64) {
	for _, r := range w.Requests(loadertest.AnyPath) {
		sum += r.BodyBytes
	}
	return sum
}

func TestAnUpdateDownloadsWhatItOffersOnceTheGameAgrees(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	w.config.Activation = loader.Ask
	w.publish(bigEdition(1))
	l := w.open()
	w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))
	w.must(l.Prefetch(loader.Bundles("menu", "extra")).Wait(w.ctx))
	offer, err := l.CheckForUpdate(w.ctx)
	w.must(errors.Join(err, l.Close()))
	equal(t, "there is an offer with nothing new", offer != nil, false)

	w.publish(bigEdition(2))
	w.ClearLog()
	events := w.recordEvents()
	l = w.open()
	offer, err = l.CheckForUpdate(w.ctx)
	w.must(err)
	if n := w.assetBytes(); n > 30_000 {
		t.Fatalf("%d bytes came before the game agreed: %q", n, w.paths("/"))
	}
	w.want(l, "menu/text", bigEdition(1)["menu/text"])

	w.ClearLog()
	gate := w.Hold(loadertest.AnyPath, 1000)
	p := offer.Download()
	w.await(gate.Reached(), "the download has begun")
	gate.Release()
	w.must(p.Wait(w.ctx))
	current, _ := l.Index()
	equal(t, "the current index", current.ID, offer.Index.ID)
	equal(t, "the progress", p.Progress().Bytes, offer.Bytes)
	w.must(l.Close())
	if got := w.assetBytes(); offer.Bytes < 700_000 || float64(max(got-offer.Bytes, offer.Bytes-got)) > 0.02*float64(got) {
		t.Errorf("%d bytes were offered, and %d came", offer.Bytes, got)
	}
	var changes []string
	for _, e := range *events {
		if e, ok := e.(loader.IndexEvent); ok {
			changes = append(changes, fmt.Sprint(e.Change, " ", e.Sequence))
		}
	}
	equalLists(t, "the events", changes, "activated 1", "found 2", "activated 2")

	w.Down()
	content := bigEdition(2)
	delete(content, "lazy/level")
	w.wantAll(w.start(), content)
}

func TestAnOfferCanBePausedResumedAndWithdrawn(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Ask
	publish := func(n uint64) { w.publish(files{"satchel.toml": []byte("core = ['film']"), "film": noise(n, 2<<20)}) }
	check := func(l *loader.Loader) *loader.Offer {
		offer, err := l.CheckForUpdate(w.ctx)
		w.must(err)
		return offer
	}
	publish(1)
	l := w.open()
	w.want(l, "film", noise(1, 2<<20))
	publish(2)
	withdrawn := check(l)
	publish(3)
	offer := check(l)
	mentions(t, withdrawn.Download().Wait(w.ctx), "withdrawn")

	gate := w.Hold(fmt.Sprintf("objects/%.2s/%[1]s", sumOf(string(noise(3, 2<<20)))), 1<<20)
	p := offer.Download()
	w.until("half has arrived", func() bool { return p.Progress().Bytes >= 1<<20 })
	p.Pause()
	w.until("it has stopped", func() bool { return l.Stats().Downloading == 0 })
	gate.Release()
	w.want(l, "film", noise(1, 2<<20))
	if rest := check(l).Bytes; rest > offer.Bytes*6/10 {
		t.Errorf("%d of %d bytes are offered again", rest, offer.Bytes)
	}
	p.Resume()
	w.must(p.Wait(w.ctx))
	w.Down()
	w.want(l, "film", noise(3, 2<<20))
}

func TestStatsTellOfRefreshes(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	good := l.Stats()
	w.setIndex("{")
	equal(t, "the refresh has failed", l.Refresh(w.ctx) != nil, true)
	_ = w.wantErr(l, "unknown", fs.ErrNotExist)
	after := l.Stats()
	equal(t, "the failures", fmt.Sprint(good.FailedRefreshes, good.Failures, after.FailedRefreshes, after.Failures), "0 0 1 1")
	equal(t, "the last good refresh has stayed", !good.LastRefresh.IsZero() && after.LastRefresh.Equal(good.LastRefresh), true)
}

func TestKeepDownloadsNothingOfAnUpdateThatIsOnlyOffered(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Ask
	w.publish(files{"kept/film": noise(1, 1<<20)})
	w.must(w.open().Close())
	w.publish(files{"kept/film": noise(2, 1<<20)})
	w.must(w.open().Close())
	l := w.open()
	w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))
	equal(t, "the update is cached", w.cached(l, loader.Content{All: true, Pending: true}), false)
}

func TestAnAutomaticBundleLeavesAnUpdateItsRoom(t *testing.T) {
	w := newWorld(t)
	w.config.Activation, w.config.Quota, w.config.Connections = loader.Ask, 4<<20, 1
	content := files{"satchel.toml": []byte("core = ['menu']\n[[bundle]]\nname = 'menu'\n[[bundle]]\nname = 'extra'\nauto = true\n")}
	content["menu/film"], content["extra/0"] = []byte("small"), []byte("small")
	w.publish(content)
	l := w.open()
	content["menu/film"] = noise(100, 2<<20)
	for i := range uint64(20) {
		content[fmt.Sprint("extra/", i)] = noise(i, 300_000)
	}
	w.publish(content)
	w.must(l.Refresh(w.ctx))
	w.must(l.Prefetch(loader.Content{Concepts: []string{"extra/0", "extra/1", "extra/2", "extra/3", "extra/4", "extra/5", "extra/6", "extra/7", "extra/8"}, Pending: true}).Wait(w.ctx))
	offer, err := l.CheckForUpdate(w.ctx)
	w.must(err)
	w.must(offer.Download().Wait(w.ctx))
	w.Down()
	w.want(l, "menu/film", content["menu/film"])
}

func TestAnOfferEndsWhileTheBackgroundIsPaused(t *testing.T) {
	for _, onHost := range []bool{true, false} {
		w := newWorld(t)
		w.config.Activation = loader.Ask
		core := func(n uint64) files { return files{"satchel.toml": []byte("core = ['film']"), "film": noise(n, 2<<20)} }
		w.publish(core(1))
		l := w.open()
		l.PauseBackground(true)
		w.publish(core(2))
		offer, err := l.CheckForUpdate(w.ctx)
		w.must(err)
		var want error
		if !onHost {
			w.Always(fmt.Sprintf("objects/%.2s/%[1]s", sumOf(string(core(2)["film"]))), loadertest.Status(404))
			want = loader.ErrNotOnHost
		}
		is(t, offer.Download().Wait(w.ctx), want)
	}
}

func TestAnOfferThatTheHostHasReplacedIsNotInstalled(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Ask
	w.publish(withCore(1))
	l := w.open()
	w.publish(withCore(2))
	offer, err := l.CheckForUpdate(w.ctx)
	w.must(err)
	w.publish(withCore(3))
	mentions(t, offer.Download().Wait(w.ctx), "withdrawn")
	w.want(l, "menu/text", []byte("play 1"))
}
