package download_test

import (
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/testing/memhost"
	"github.com/satchel/satchel/transport"
)

// A rig is a queue with one connection, between a host and an empty cache.
type rig struct {
	*testing.T
	*download.Queue
	host  *memhost.Host
	cache *retention.Cache
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, group := &rig{T: t, host: memhost.New(t), cache: retention.Attach(cache.NewMemory(), "")}, workers.NewGroup()
		defer r.cache.Detach()
		defer func() { <-group.Stop(cache.ErrClosed) }()
		r.Queue = download.NewQueue(download.Options{Host: r.host, Cache: r.cache, Group: group, Log: slog.New(slog.DiscardHandler), Connections: 1, Cores: 1})
		test(r)
	})
}

// object publishes a file whose content is its name.
func (r *rig) object(name string) *download.Object {
	r.host.Put(name, name)
	size := int64(len(name))
	return &download.Object{ID: retention.ByDigest(sha256.Sum256([]byte(name))), Name: name, Size: size, File: download.File{URL: memhost.Root + name, Size: size}}
}

// request asks for objects together, and returns when the queue has done all that it can.
func (r *rig) request(class transport.Class, objects ...*download.Object) (*download.RequestSet, chan download.Result) {
	set, results := r.NewRequestSet(class), make(chan download.Result, len(objects))
	var requests []*download.Request
	for _, o := range objects {
		requests = append(requests, &download.Request{Object: o, Done: func(result download.Result) { results <- result }})
	}
	set.Add(requests...)
	synctest.Wait()
	return set, results
}

func (r *rig) wantContent(result download.Result, want string) {
	r.Helper()
	got, err := r.cache.ReadAll(result.Digest)
	if err := errors.Join(result.Err, err); err != nil || string(got) != want {
		r.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (r *rig) wantAsked(want ...string) {
	r.Helper()
	synctest.Wait()
	if got := r.host.Asked(); !slices.Equal(got, want) {
		r.Fatalf("the host was asked for %q, want %q", got, want)
	}
}

func TestRequestsForOneObjectShareATransferUntilTheLastIsCancelled(t *testing.T) {
	withRig(t, func(r *rig) {
		release := r.host.Hold("a")
		first, cancelled := r.request(transport.Normal, r.object("a"))
		_, results := r.request(transport.Normal, r.object("a"))
		first.Cancel()
		release()
		r.wantContent(<-results, "a")

		r.host.Hold("b")
		only, _ := r.request(transport.Normal, r.object("b"))
		only.Cancel()
		r.wantAsked("a", "b")
		if waiting, running := r.Depth(); waiting+running+len(cancelled) != 0 {
			r.Errorf("%d waiting, %d running, and %d results for a cancelled request", waiting, running, len(cancelled))
		}
	})
}

func TestDownloadsStartByPriorityAndAnUrgentOneNeverWaits(t *testing.T) {
	withRig(t, func(r *rig) {
		release := r.host.Hold("held")
		r.request(transport.Normal, r.object("held"))
		r.request(transport.Background, r.object("last"), r.object("shared"))
		raised, _ := r.request(transport.Background, r.object("raised"))
		r.request(transport.Bulk, r.object("shared"))
		raised.SetClass(transport.Normal)
		r.request(transport.Urgent, r.object("urgent"))
		r.wantAsked("held", "urgent")
		release()
		time.Sleep(time.Second)
		r.wantAsked("held", "urgent", "raised", "shared", "last")
	})
}

func TestABackgroundDownloadGivesWayAndCanBePaused(t *testing.T) {
	withRig(t, func(r *rig) {
		release := r.host.Hold("background")
		_, background := r.request(transport.Background, r.object("background"))
		r.request(transport.Normal, r.object("normal"))
		r.wantAsked("background", "normal", "background")
		r.PauseBackground(true)
		synctest.Wait()
		release()
		time.Sleep(time.Hour)
		if len(background) > 0 {
			r.Fatal("it ended while it was paused")
		}
		r.PauseBackground(false)
		r.wantContent(<-background, "background")
	})
}

func TestWrongBytesAreNeverStored(t *testing.T) {
	withRig(t, func(r *rig) {
		o := r.object("right")
		for _, wrong := range []string{"wrong", "righ", "right and more"} {
			r.host.Put("right", wrong)
			_, results := r.request(transport.Normal, o)
			result := <-results
			if u, err := r.cache.Usage(); !errors.Is(result.Err, cache.ErrCorrupt) || err != nil || u != (retention.Usage{}) {
				r.Errorf("%q gave %v, and left %+v, %v", wrong, result.Err, u, err)
			}
		}
	})
}

func TestNeighboursInAPackShareARequestAndABadOneIsFetchedAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.Put("pack", "aaa???ccc")
		objects := []*download.Object{r.object("aaa"), r.object("bbb"), r.object("ccc")}
		for i, o := range objects {
			o.Pack = download.Place{File: download.File{URL: memhost.Root + "pack", Size: 9}, Offset: int64(3 * i)}
		}
		_, results := r.request(transport.Normal, objects...)
		if err := errors.Join((<-results).Err, (<-results).Err, (<-results).Err); err != nil {
			r.Fatal(err)
		}
		for _, o := range objects {
			r.wantContent(download.Result{Digest: cache.Digest(o.ID.Key)}, o.Name)
		}
		r.wantAsked("pack", "bbb")
	})
}

func TestAnObjectWithNoHashIsFoundAgainByItsURL(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.Put("respelt", "text")
		o := &download.Object{ID: retention.ByURL(memhost.Root + "a"), Size: -1, File: download.File{URL: memhost.Root + "a", Size: -1}, Spellings: []string{memhost.Root + "respelt"}}
		for range 2 {
			_, results := r.request(transport.Normal, o)
			r.wantContent(<-results, "text")
		}
		r.wantAsked("a", "respelt")
	})
}

func TestAMutableObjectIsAskedForOnceARun(t *testing.T) {
	withRig(t, func(r *rig) {
		o := r.object("a")
		o.ID, o.Mutable = retention.ByURL(o.File.URL), true
		for range 2 { // the second was planned before the first had arrived
			planned := *o
			_, results := r.request(transport.Normal, &planned)
			r.wantContent(<-results, "a")
		}
		r.wantAsked("a")
	})
}
