package handles_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/testing/memhost"
	"github.com/satchel/satchel/transport"
)

// fakeViews has whichever view the test has stored.
type fakeViews struct {
	current atomic.Pointer[view.View]
	users   atomic.Int32
}

func (f *fakeViews) TryView() *view.View                                         { return f.current.Load() }
func (f *fakeViews) NoteRead(*view.View)                                         {}
func (f *fakeViews) Newer(context.Context, *view.View, string, error) *view.View { return nil }
func (f *fakeViews) RefreshErr() error                                           { return nil }

func (f *fakeViews) View(context.Context, view.Selection) (*view.View, error) {
	if v := f.TryView(); v != nil {
		return v, nil
	}
	return nil, errors.New("there is no index")
}

func (f *fakeViews) Use(*view.View) func() {
	f.users.Add(1)
	return func() { f.users.Add(-1) }
}

// A rig is a manager with one worker, on a real locator.
type rig struct {
	*testing.T
	*handles.Manager
	host     *memhost.Host
	views    fakeViews
	changes  view.Changes
	decoder  *handles.Decoder // gives a file's text, with each "@name" replaced by that concept's
	released []string
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, host: memhost.New(t)}
		c, group, log, events := retention.Attach(cache.NewMemory(), ""), workers.NewGroup(), slog.New(slog.DiscardHandler), new(probe.Tracer)
		defer c.Detach()
		queue := download.NewQueue(download.Options{Host: r.host, Cache: c, Group: group, Log: log, Cores: 1})
		locator := locate.New(locate.Options{Cache: c, Kept: func() (none view.Selection) { return none }, Downloads: queue, Client: r.host, Group: group, Changes: &r.changes, Events: events, Log: log})
		r.Manager = handles.NewManager(handles.Options{Views: &r.views, Locator: locator, Pool: workers.NewPool(1), Group: group, Changes: &r.changes, Events: events, Log: log})
		r.decoder = &handles.Decoder{Decode: r.decode}
		defer func() {
			<-group.Stop(cache.ErrClosed)
			r.Close()
			if users := r.views.users.Load(); users != 0 {
				t.Errorf("%d views are in use after Close", users)
			}
		}()
		test(r)
	})
}

type value struct {
	text string
	rig  *rig
}

func (*value) HasFinish() bool                    { return false }
func (*value) Finish(*handles.Tick) (bool, error) { return true, nil }
func (*value) HasRelease() bool                   { return true }
func (v *value) Release()                         { v.rig.released = append(v.rig.released, v.text) }
func (*value) Size(fileSize int64) int64          { return fileSize }

func (r *rig) decode(src *handles.Source) (handles.Decoded, error) {
	data, err := src.File.Bytes()
	text, name, nested := strings.Cut(string(data), "@")
	if !nested {
		return &value{text, r}, err
	}
	inner, err := r.load(src.Scope(), name).Wait(src.Context())
	if err != nil {
		return nil, err
	}
	return &value{text + inner.(*value).text, r}, nil
}

// activate makes a release current. Its concepts are a, b, c and so on, and each text is its own path.
func (r *rig) activate(texts ...string) {
	var entries []string
	for i, text := range texts {
		r.host.Put(text, text)
		entries = append(entries, fmt.Sprintf(`{"concept": "%c", "concrete-asset": %q, "sha256": "%x"}`, 'a'+i, text, sha256.Sum256([]byte(text))))
	}
	x, err := index.Parse([]byte("[" + strings.Join(entries, ",") + "]"))
	if err != nil {
		r.Fatal(err)
	}
	r.views.current.Store(view.New(&view.Snapshot{Index: x, Base: view.BaseOf(memhost.Root)}, view.Setting{Profile: index.Profile{Time: time.Now()}}))
	r.changes.Publish(view.Replaced)
}

func (r *rig) load(s *handles.Scope, concept string) *handles.Entry {
	return s.Load(concept, r.decoder, transport.Normal, false, false)
}

// settle runs Update until nothing more can happen without time passing.
func (r *rig) settle() {
	for synctest.Wait(); r.Tasks() > 0; synctest.Wait() {
		r.Update(time.Second)
	}
}

// want checks what entries show: a text, or else a state.
func (r *rig) want(want string, entries ...*handles.Entry) {
	r.Helper()
	var shown []string
	for _, e := range entries {
		if v, ok := e.Status().Decoded.(*value); ok {
			shown = append(shown, v.text)
		} else {
			shown = append(shown, e.Status().State.String())
		}
	}
	if got := strings.Join(shown, " "); got != want {
		r.Fatalf("the game sees %q, want %q", got, want)
	}
}

func (r *rig) wantReleased(want ...string) {
	r.Helper()
	if !slices.Equal(r.released, want) {
		r.Fatalf("released %q, want %q", r.released, want)
	}
}

func TestAnEntryWaitsForAnIndexAndChangesOnlyInUpdate(t *testing.T) {
	withRig(t, func(r *rig) {
		a := r.load(r.NewScope(false, false), "a")
		r.settle()
		r.activate("one")
		if _, err := a.Wait(r.Context()); err != nil {
			r.Fatal(err)
		}
		synctest.Wait()
		r.want("pending", a)
		r.Update(0)
		r.want("one", a)
	})
}

func TestEqualContentSharesAValueThatIsReleasedOnceInUpdate(t *testing.T) {
	withRig(t, func(r *rig) {
		r.activate("same", "same")
		first, second := r.NewScope(false, false), r.NewScope(false, false)
		a, b := r.load(first, "a"), r.load(second, "b")
		r.settle()
		if a.Status().Decoded != b.Status().Decoded {
			r.Error("there are two values")
		}
		first.Close()
		r.settle()
		r.want("released same", a, b)
		second.Close()
		r.wantReleased()
		r.settle()
		r.wantReleased("same")
	})
}

func TestAFollowingScopeSwapsAllAtOnceAndAnotherNever(t *testing.T) {
	withRig(t, func(r *rig) {
		r.activate("a1", "b1")
		following, fixed := r.NewScope(true, false), r.NewScope(false, false)
		a, b, old := r.load(following, "a"), r.load(following, "b"), r.load(fixed, "a")
		r.settle()
		release := r.host.Hold("b2")
		r.activate("a2", "b2", "c2")
		added, late := r.load(following, "c"), r.load(fixed, "b")
		r.settle()
		r.want("a1 b1 pending a1 b1", a, b, added, old, late)
		release()
		synctest.Wait()
		r.Update(0)
		r.want("a2 b2 c2 a1 b1", a, b, added, old, late)
	})
}

func TestAValueFollowsWhatItsDecoderLoadedAndIsReleasedBeforeIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.activate("map+@b", "tiles1")
		a := r.load(r.NewScope(true, false), "a")
		r.settle()
		r.want("map+tiles1", a)
		r.activate("map+@b", "tiles2")
		r.settle()
		r.want("map+tiles2", a)
		r.wantReleased("map+tiles1", "tiles1")
	})
}

func TestDecodersThatLoadEachOtherFailInsteadOfHanging(t *testing.T) {
	withRig(t, func(r *rig) {
		r.activate("x@b", "x@a")
		a := r.load(r.NewScope(false, false), "a")
		r.settle()
		r.want("failed", a)
	})
}

func TestALoadThatFailedOfflineIsRetriedWhenTheNetworkIsBack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.activate("one")
		r.host.SetOffline(true)
		scope := r.NewScope(false, false)
		a := r.load(scope, "a")
		r.settle()
		if err := scope.Err(); !errors.Is(err, transport.ErrOffline) {
			r.Fatalf("the scope's error is %v", err)
		}
		r.host.SetOffline(false)
		r.changes.Publish(view.NetworkBack)
		r.settle()
		r.want("one", a)
	})
}

func TestUpdateRunsTasksByPriorityUntilItsBudgetIsSpent(t *testing.T) {
	withRig(t, func(r *rig) {
		var order string
		for i, class := range []transport.Class{transport.Background, transport.Normal, transport.Normal, transport.Urgent} {
			r.Post(&handles.Task{Run: func(*handles.Tick) bool {
				order += fmt.Sprint(i)
				time.Sleep(time.Millisecond)
				return false
			}}, class)
		}
		for _, budget := range []time.Duration{0, 2 * time.Millisecond, time.Second} {
			r.Update(budget)
			order += ";"
		}
		if order != "3;12;0;" {
			r.Errorf("the order is %s", order)
		}
	})
}
