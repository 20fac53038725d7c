//go:build !js

package campaign

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

const crowdSize = 200

var bytesDecoder = loader.DecodeFunc(io.ReadAll)

// A player is one of a crowd.
type player struct {
	*round
	l *loader.Loader
}

func newCrowd(t *testing.T, url string) []*player {
	crowd := make([]*player, crowdSize)
	for i := range crowd {
		p := &player{round: newRound(t, *firstSeed+uint64(i))}
		p.ctx = t.Context() // a soak outlasts a round's patience
		c := configure(url+"/"+indexPath, built, "")
		if i%10 == 0 {
			c.CacheDir = t.TempDir()
		}
		c.Connections, c.StallTimeout = 1, patience
		p.l, crowd[i] = p.open(c), p
	}
	return crowd
}

func together(crowd []*player, act func(*player)) {
	var wg sync.WaitGroup
	for _, p := range crowd {
		wg.Go(func() { act(p) })
	}
	wg.Wait()
}

// playLevel downloads, decodes, releases and deletes a few assets.
func (p *player) playLevel() {
	bundle, scope := pick(p.round, bundles...), p.l.NewScope(loader.Follow)
	err := p.l.Refresh(p.ctx)
	for _, concept := range []string{bundle + "/sprite", bundle + "/script", bundle + "/atlas"} {
		data, loadErr := loader.Load(scope, concept, bytesDecoder).Wait(p.ctx)
		if err = errors.Join(err, loadErr); err == nil && worldsOf(concept, data)&world(releases, "en") == 0 {
			p.Errorf("%s is %.24q", concept, data)
		}
	}
	p.l.Update(time.Second)
	scope.Close()
	if _, clearErr := p.l.Clear(p.ctx); errors.Join(err, clearErr) != nil {
		p.Error(err, clearErr)
	}
}

type footprint struct{ heap, goroutines, descriptors int }

func measure() footprint {
	runtime.GC()
	runtime.GC() // which empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	descriptors, _ := os.ReadDir("/dev/fd") // Windows has none to count
	return footprint{int(m.HeapAlloc), runtime.NumGoroutine(), len(descriptors)}
}

// It is not parallel, because it measures the process.
func TestACrowdStaysFlatAndRecoversFromAnOutage(t *testing.T) {
	r, o := newRound(t, *firstSeed), testenv.NginxOptions{Root: t.TempDir()}
	s, err := theSite()
	r.must("build", err)
	r.must("write the site", os.CopyFS(o.Root, s.files))
	r.must("write the head", os.WriteFile(filepath.Join(o.Root, indexPath), s.indexes[built][releases-1], 0o644))
	nginx := testenv.NginxFor(t, o)
	crowd := newCrowd(t, nginx.URL)

	levels := rounds(4)
	together(crowd, func(p *player) { p.playLevel(); p.playLevel() })
	before := measure()
	for range levels {
		together(crowd, (*player).playLevel)
	}
	after := measure()
	t.Logf("%d loaders, %d levels each: from %+v to %+v", crowdSize, levels, before, after)
	// The allowance does not grow with the levels. It is one more connection for each loader.
	if after.heap > before.heap+crowdSize*20_000 || after.goroutines > before.goroutines+2*crowdSize || after.descriptors > before.descriptors+crowdSize {
		t.Error("the footprint has grown")
	}

	nginx.Stop()
	waiting := make([]loader.Handle[[]byte], crowdSize)
	for i, p := range crowd {
		waiting[i] = loader.Load(p.l.NewScope(), "cave/tiny", bytesDecoder)
	}
	for _, h := range waiting {
		if _, err := h.Wait(t.Context()); !errors.Is(err, loader.ErrOffline) {
			t.Fatalf("during the outage: %v, want ErrOffline", err)
		}
	}
	o.Addr = nginx.Addr
	testenv.NginxFor(t, o)
	r = newRound(t, *firstSeed)
	for _, h := range waiting {
		r.eventually("a load after the outage", func() error {
			_, err := h.Wait(r.ctx)
			return err
		})
	}
}
