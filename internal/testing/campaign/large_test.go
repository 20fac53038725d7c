//go:build !js

package campaign

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// The campaigns for streams and deltas play a game of two large files. The video is published
// as it is, and the archive compressed. Release 2 has a delta of the archive from release 1.
// Release 3 has neither patch nor delta, so a player reuses chunks.
const (
	video, archive = "large/video", "large/archive"
	largeReleases  = 3
)

var largeContents = sync.OnceValue(func() map[variant][]byte {
	all := map[variant][]byte{}
	for concept, size := range map[string]int{video: 3 << 19, archive: 1 << 20} {
		data, noise := make([]byte, size), rand.NewChaCha8(sha256.Sum256([]byte(concept)))
		_, _ = noise.Read(data)
		if concept == archive {
			data = append(data, make([]byte, release.LargeSize-size+1)...)
		}
		for n := 1; n <= largeReleases; n++ {
			all[variant{concept, n, ""}] = data
			inserted := make([]byte, 30_000)
			_, _ = noise.Read(inserted)
			data = slices.Concat(data[:n*300_000], inserted, data[n*300_000:])
		}
	}
	return all
})

var largeSite = sync.OnceValues(func() (*site, error) {
	dir, err := os.MkdirTemp("", "campaign")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	s, source, out := &site{fstest.MapFS{}, map[kind][][]byte{}}, filepath.Join(dir, "source"), filepath.Join(dir, "out")
	err = os.MkdirAll(filepath.Join(source, "large"), 0o755)
	for n := 1; n <= largeReleases && err == nil; n++ {
		for _, concept := range []string{video, archive} {
			err = errors.Join(err, os.WriteFile(filepath.Join(source, concept), largeContents()[variant{concept, n, ""}], 0o644))
		}
		if n == largeReleases { // a build makes no patch from what has been pruned
			err = errors.Join(err, os.RemoveAll(filepath.Join(out, "objects")))
		}
		_, buildErr := build.Run(context.Background(), build.Options{Source: source, Out: out, Key: signingKey, Rehash: true})
		if err = errors.Join(err, buildErr, s.addFolder(out)); err == nil {
			s.indexes[built] = append(s.indexes[built], s.files[indexPath].Data)
		}
	}
	return s, err
})

func newLargeHost(t testing.TB) *host { return serve(t, largeSite) }

// readPieces streams some places of both files. A wrong byte fails the round.
func (r *round) readPieces(l *loader.Loader, release int) (failures error) {
	r.Helper()
	for _, concept := range []string{video, archive} {
		f, err := l.Open(r.ctx, concept, loader.Stream)
		if err != nil {
			return err
		}
		for range 3 {
			got, offset := make([]byte, r.IntN(200_000)), r.IntN(1_200_000)
			n, err := f.ReadAt(got, int64(offset))
			if !bytes.Equal(got[:n], largeContents()[variant{concept, release, ""}][offset:][:n]) || err == nil && n < len(got) {
				r.Fatalf("%s of release %d: wrong bytes among the %d at %d", concept, release, len(got), offset)
			}
			failures = errors.Join(failures, err)
		}
		r.must("close the stream", f.Close())
	}
	return failures
}

// wantLarge prefetches both files, and fails the round unless they then read offline as a release has them.
func (r *round) wantLarge(when string, l *loader.Loader, release int) {
	r.Helper()
	r.must(when, errors.Join(l.Refresh(r.ctx), l.Prefetch(loader.Everything()).Wait(r.ctx)))
	for _, concept := range []string{video, archive} {
		data, err := l.Bytes(r.ctx, concept)
		if err != nil || !bytes.Equal(data, largeContents()[variant{concept, release, ""}]) {
			r.Fatalf("%s: %s is not of release %d: %v", when, concept, release, err)
		}
	}
}

func TestAKilledStreamOrDeltaResumes(t *testing.T) {
	t.Parallel()
	h, k := newLargeHost(t), &killer{span: 200 * time.Millisecond}
	for n := 0; 3*k.kills < rounds(18) && play(t, n, func(r *round) {
		o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: built, Bundles: []string{"large"}}
		for release := 1; release <= largeReleases; release++ {
			h.publish(built, release)
			o.Streams = pick(r, nil, []string{video}, []string{archive, video})
			said := k.kill(r, o)
			l := r.openOffline(o.config())
			if slices.Contains(said, saidFetched+"large") {
				r.must("read what was acknowledged", r.readPieces(l, release))
			}
			if release == largeReleases || r.IntN(3) > 0 { // or else the next release finds it unfinished
				l.SetOffline(false)
				r.must("refresh", l.Refresh(r.ctx))
				r.must("stream", r.readPieces(l, release))
				r.wantLarge("the next run", l, release)
			}
			r.must("close", l.Close())
		}
		r.verify(o.Dir)
	}); n++ {
		h.ClearLog()
	}
	t.Logf("%d kills", k.kills)
}

// Each round damages one file of a cache that holds an old version, its table, and parts of the new one.
func TestDamageNeverReachesAStreamOrAnUpdate(t *testing.T) {
	t.Parallel()
	h := newLargeHost(t)
	for n := range rounds(6) {
		play(t, n, func(r *round) {
			c, next := h.config(built, r.TempDir()), 2+r.IntN(2)
			h.publish(built, 1)
			l := r.open(c)
			r.wantLarge("before the damage", l, 1)
			h.publish(built, next)
			r.must("refresh", l.Refresh(r.ctx))
			r.must("stream", r.readPieces(l, next))
			r.must("close", l.Close())

			i := pick(r, slices.DeleteFunc(injuriesTo(r, c.CacheDir), func(i injury) bool { return strings.HasPrefix(i.harm.name, "flipped at") })...)
			r.Logf("%s is %s; the loader is running: %v", i.file, i.harm.name, i.running)
			if !i.running {
				i.inflict(r, c.CacheDir)
			}
			l = r.open(c)
			r.must("refresh", l.Refresh(r.ctx))
			if _, err := os.Stat(filepath.Join(c.CacheDir, i.file)); i.running && !errors.Is(err, fs.ErrNotExist) {
				i.inflict(r, c.CacheDir)
			}
			if r.IntN(2) == 0 {
				r.must("stream after the damage", r.readPieces(l, next))
			}
			r.wantLarge("after the damage", l, next)
			h.ClearLog()
		})
	}
}

func TestRandomNetworkFaultsNeverReachAStreamOrAnUpdate(t *testing.T) {
	t.Parallel()
	var seen tally
	var players sync.WaitGroup
	const atOnce = 8 // a round spends most of its time waiting out stalls and retries
	for first := range atOnce {
		h := newLargeHost(t)
		players.Go(func() {
			for n := first; n < rounds(atOnce) && !t.Failed(); n += atOnce {
				play(t, n, func(r *round) { playLargeSchedule(r, h, &seen) })
			}
		})
	}
	players.Wait()
	seen.report(t, "requests for a .delta", "requests for a range")
}

func playLargeSchedule(r *round, h *host, seen *tally) {
	c := h.config(built, "")
	c.StallTimeout, c.Attempts, c.Connections = 250*time.Millisecond, 2+r.IntN(4), pick(r, 0, 1, 4)
	h.publish(built, 1)
	l := r.open(c)
	for release := 1; release <= largeReleases; release++ {
		h.publish(built, release)
		r.eventually("refresh", func() error { return l.Refresh(r.ctx) })
		h.scriptFaults(r, built, 5_000, 100_000, 1_000_000)
		outage := h.maybeGoDown(r.fork(), seen)
		var err error
		if r.IntN(2) == 0 {
			err = r.readPieces(l, release)
		}
		step := func() error { return l.Prefetch(loader.Everything()).Wait(r.ctx) }
		if errors.Join(err, step()) != nil {
			seen.add("steps that failed until the host healed")
		}
		outage()
		h.Heal()
		r.eventually(fmt.Sprint("release ", release, " on a healed host"), step)
		r.wantLarge("on a healed host", l, release)
	}
	r.must("close", l.Close())
	for _, request := range h.Requests(loadertest.AnyPath) {
		if request.Status == http.StatusPartialContent {
			seen.add("requests for a range")
		} else if path.Ext(request.Path) == ".delta" {
			seen.add("requests for a .delta")
		}
	}
	h.ClearLog()
}
