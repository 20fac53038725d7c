package loader_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// startOnBadIndex starts a loader whose previous index is good, and whose refresh the gate holds.
func (w *world) startOnBadIndex() (*loader.Loader, *loadertest.Gate) {
	w.publishConfig("good")
	l := w.open()
	w.publishConfig("bad")
	w.must(errors.Join(l.Refresh(w.ctx), l.Close()))
	gate := loadertest.NewGate(-1)
	w.Script("live.json", loadertest.Combine(gate.Fault(), loadertest.NoValidators()))
	l = w.start()
	w.await(gate.Reached(), "the refresh")
	w.want(l, "config", []byte("bad"))
	return l, gate
}

func TestARejectedIndexStaysAside(t *testing.T) {
	for _, confirms := range []bool{false, true} {
		w := newWorld(t)
		l, refresh := w.startOnBadIndex()
		bad, _ := l.Index()
		w.must(l.RejectIndex(w.ctx, bad.ID))
		if confirms { // the game has loaded again, and means the index that it has now
			w.must(l.ConfirmIndex(w.ctx))
		}
		refresh.Release()
		w.must(probe.Of(l).AwaitRefresh(w.ctx))
		w.want(l, "config", []byte("good"))
		w.must(l.Refresh(w.ctx))
		w.want(l, "config", []byte("good"))
	}
}

func TestARejectedIndexGivesWayUntilANewerRelease(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	events := w.recordEvents()
	l := w.open()
	first, _ := l.Index()
	mentions(t, l.RejectIndex(w.ctx, first.ID), "no earlier one")
	w.must(errors.Join(l.Keep(loader.Bundles("kept")).Wait(w.ctx), l.ConfirmIndex(w.ctx)))
	for n := 2; n <= 3; n++ { // neither is confirmed, so the first stays the last good one
		w.publish(edition(n))
		w.must(l.Refresh(w.ctx))
	}
	_, err := l.Collect(w.ctx)
	w.must(err)
	third, _ := l.Index()
	l.SetOffline(true)
	mentions(t, l.RejectIndex(w.ctx, "f00d"), "neither the current nor the pending")
	w.must(l.RejectIndex(w.ctx, third.ID))
	w.want(l, "kept/a", []byte("kept/a 1"))
	w.must(l.Close())

	var changes []string
	for _, e := range *events {
		if e, ok := e.(loader.IndexEvent); ok {
			changes = append(changes, fmt.Sprint(e.Change, " ", e.Sequence))
		}
	}
	equalLists(t, "the events", changes, "activated 1", "activated 2", "activated 3", "rejected 3", "set aside 3", "activated 1")

	l = w.open()
	w.want(l, "kept/a", []byte("kept/a 1"))
	w.publish(edition(4))
	w.must(l.Refresh(w.ctx))
	w.want(l, "kept/a", []byte("kept/a 4"))
}

func (w *world) rejectCurrent(l *loader.Loader) {
	w.Helper()
	current, _ := l.Index()
	w.must(l.RejectIndex(w.ctx, current.ID))
}

func TestConfirmingAnIndexThatIsGoneKeepsTheLastGoodOne(t *testing.T) {
	w := newWorld(t)
	w.config.RequireConfirmation = true
	w.publishConfig("1")
	l := w.open()
	w.must(l.ConfirmIndex(w.ctx))
	w.publishConfig("2")
	w.must(errors.Join(l.Refresh(w.ctx), l.Close()))

	l = w.open()
	w.want(l, "config", []byte("2"))
	w.publishConfig("3")
	w.must(errors.Join(l.Refresh(w.ctx), l.ConfirmIndex(w.ctx)))
	w.publishConfig("4")
	w.must(l.Refresh(w.ctx))
	l.SetOffline(true)
	w.rejectCurrent(l)
	w.want(l, "config", []byte("1"))
}

func TestTheLastGoodIndexLeavesRoomForAFix(t *testing.T) {
	w := newWorld(t)
	w.config.RequireConfirmation, w.config.Quota = true, 1<<20
	publish := func(seed uint64) []byte {
		data := noise(seed, 400_000)
		w.publish(files{"satchel.toml": []byte("core = ['config']"), "config": data})
		return data
	}
	good := publish(1)
	l := w.open()
	w.want(l, "config", good)
	w.must(l.ConfirmIndex(w.ctx))
	publish(2)
	w.must(l.Refresh(w.ctx))
	fix := publish(3)
	w.must(l.Refresh(w.ctx))
	l.SetOffline(true)
	w.want(l, "config", fix)
	w.wantWithinQuota(l)
}

func TestRejectingGoesBackToAnIndexForThisClientVersion(t *testing.T) {
	w := newWorld(t)
	publish := func(text, version string) {
		w.publish(files{"satchel.toml": []byte("core = ['config']"), "config": []byte(text)},
			func(o *build.Options) { o.MinClientVersion = version })
	}
	publish("old", "")
	publish("baked", "2")
	w.config.Profile.ClientVersion = "2"
	baked := w.bake(false)
	publish("bad", "2")
	w.config.Profile.ClientVersion = "1"
	l := w.open()
	w.want(l, "config", []byte("old"))
	w.must(l.Close())

	w.config.Profile.ClientVersion = "2"
	w.must(w.open().Close())
	w.config.Baked = baked
	l = w.open()
	w.want(l, "config", []byte("bad"))
	w.rejectCurrent(l)
	w.want(l, "config", []byte("baked"))
}

func TestConfirmingIsAboutTheIndexThatTheGameReads(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	w.config.RequireConfirmation = true
	w.publishConfig("1")
	l := w.open()
	for n := 2; n <= 13; n++ {
		w.publishConfig(fmt.Sprint(n))
		w.must(l.Refresh(w.ctx))
		w.want(l, "config", fmt.Append(nil, n))
		w.must(l.ConfirmIndex(w.ctx))
	}
	for _, unread := range []string{"14", "15"} {
		w.publishConfig(unread)
		w.must(errors.Join(l.Refresh(w.ctx), l.ConfirmIndex(w.ctx)))
	}
	w.rejectCurrent(l)
	w.want(l, "config", []byte("13"))
}

func TestTheConfirmedIndexCanBeRejectedAfterARollbackToIt(t *testing.T) {
	w := newWorld(t)
	w.publishConfig("1")
	l := w.open()
	w.must(l.ConfirmIndex(w.ctx))
	for _, config := range []string{"2", "1"} {
		w.publishConfig(config)
		w.must(l.Refresh(w.ctx))
	}
	w.rejectCurrent(l)
	w.want(l, "config", []byte("2"))
}

func TestWhatWasKeptSinceTheLastGoodIndexOutlastsGoingBack(t *testing.T) {
	for _, confirms := range []bool{false, true} {
		w := newWorld(t)
		w.config.RequireConfirmation = confirms
		w.publish(edition(1))
		l := w.open()
		w.replace(edition(2)) // so the first one's form of it cannot be had
		w.must(errors.Join(l.Refresh(w.ctx), l.Keep(loader.Bundles("kept")).Wait(w.ctx)))
		w.Down()
		w.rejectCurrent(l)
		for range 2 {
			_, err := l.Collect(w.ctx)
			w.must(err)
			w.wantAll(l, files{"kept/a": []byte("kept/a 2"), "kept/b": []byte("kept/b 2")})
			w.must(l.Close())
			l = w.start()
		}
	}
}

func TestAnotherLoaderOnTheCacheChangesNoVerdict(t *testing.T) {
	w, other := newWorld(t), newWorld(t)
	other.config.CacheDir = w.config.CacheDir
	other.publishConfig("another game")
	other.open()

	w.config.RequireConfirmation = true
	w.publishConfig("good")
	l := w.open()
	w.must(l.ConfirmIndex(w.ctx))
	w.publishConfig("bad")
	w.must(errors.Join(l.Refresh(w.ctx), l.Close()))
	var read []string
	for range 4 {
		l = w.open()
		config, err := l.Bytes(w.ctx, "config")
		w.must(errors.Join(err, l.Close()))
		read = append(read, string(config))
	}
	equalLists(t, "the runs", read, "bad", "bad", "bad", "good")
}

func TestLoadersKeepEachOthersVerdicts(t *testing.T) {
	w := newWorld(t)
	w.publishConfig("good")
	first, second := w.open(), w.open()
	w.config.Profile.ClientVersion = "2"
	otherVersion := w.open()
	w.publishConfig("bad")
	w.must(errors.Join(first.Refresh(w.ctx), otherVersion.Refresh(w.ctx)))
	w.rejectCurrent(first)
	w.must(errors.Join(otherVersion.ConfirmIndex(w.ctx), second.Refresh(w.ctx), first.Refresh(w.ctx)))
	w.want(first, "config", []byte("good"))
	w.want(second, "config", []byte("good"))
	w.want(otherVersion, "config", []byte("bad"))
}
