package loader_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// aGame has folders of 100 small files each, and a folder of tunes.
func aGame(folders, tunes int) files {
	content := files{}
	for i := range 100 * folders {
		content[fmt.Sprintf("set%02d/%04d", i/100, i)] = noise(uint64(i), 2000+i*37%16_000)
	}
	for i := range tunes {
		content[fmt.Sprintf("tunes/%02d", i)] = noise(uint64(1e6+i), 500_000+i*40_000)
	}
	return content
}

// namesIn returns the names with a prefix, sorted.
func namesIn(content files, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(content)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func shuffled(names []string, seed uint64) []string {
	names = slices.Clone(names)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// readInTurn reads concepts one after another, and returns their size and the time that it took.
func (w *world) readInTurn(l *loader.Loader, content files, names []string, options ...loader.Option) (size int64, took time.Duration) {
	w.Helper()
	start := time.Now()
	for _, name := range names {
		w.want(l, name, content[name], options...)
		size += int64(len(content[name]))
	}
	return size, time.Since(start)
}

// settled returns the traffic once a run of reads is long over.
func (k *link) settled() traffic {
	time.Sleep(time.Minute)
	return k.taken()
}

func TestAGameThatOpensItsFilesInTurnDoesNotWaitForEach(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), aGame(10, 10)
	w.publish(content)
	all, folder := namesIn(content, ""), shuffled(namesIn(content, "set03/"), 1)
	for name, names := range map[string][]string{"in order": all, "at random": shuffled(all, 1), "one folder": folder} {
		w.overLink(name, func(w *world, k *link) {
			size, took := w.readInTurn(w.openOver(k), content, names)
			idle := took - time.Duration(size)*time.Second/time.Duration(k.speed)
			w.Logf("the link was idle for %v", idle)
			atMost(w, "round trips for which the link was idle", int64(idle/roundTrip), 20)
			atMost(w, "bytes sent", k.settled().bytes, size+size/10)
		})
	}
	for name, read := range map[string]func(*world, *loader.Loader) error{
		"FS": func(_ *world, l *loader.Loader) error { return readEach(l.FS(), folder) },
		"Path": func(w *world, l *loader.Loader) error {
			for _, name := range folder {
				_, release, err := l.Path(w.ctx, name)
				w.must(err)
				release()
			}
			return nil
		},
		"a decoder": func(w *world, l *loader.Loader) error {
			h := loader.Load(l.NewScope(), folder[0], loader.NewDecoder(loader.Phases[bool, bool]{Decode: func(src *loader.Source) (bool, error) {
				return true, readEach(src.Scope().FS(), folder)
			}}))
			playFor(l, time.Minute)
			equal(w, "it is ready", value(h), true)
			return h.Err()
		},
	} {
		w.overLink(name, func(w *world, k *link) {
			w.must(read(w, w.openOver(k)))
			atMost(w, "requests", int64(k.settled().requests), 40)
		})
	}
}

func readEach(fsys fs.FS, names []string) error {
	for _, name := range names {
		f, err := fsys.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

func TestReadingAheadStaysLazy(t *testing.T) {
	w, content := newWorld(t), aGame(10, 10)
	w.publish(content)
	all, folder := namesIn(content, ""), namesIn(content, "set03/")

	w.overLink("two reads cost only their own bytes", func(w *world, k *link) {
		size, _ := w.readInTurn(w.openOver(k), content, folder[:2])
		equal(w, "traffic", k.settled(), traffic{requests: 2, bytes: size})
	})
	w.overLink("so do reads with pauses between them", func(w *world, k *link) {
		l := w.openOver(k)
		for _, name := range folder[:20] {
			w.want(l, name, content[name])
			time.Sleep(2 * time.Second)
		}
		equal(w, "requests", k.settled().requests, 20)
	})
	for seed := range uint64(4) {
		w.overLink("ten scattered reads cost at most 2 MB more", func(w *world, k *link) {
			names := slices.Concat(shuffled(namesIn(content, "tunes/"), seed)[:3*seed], shuffled(all, seed))[:10]
			size, _ := w.readInTurn(w.openOver(k), content, shuffled(names, seed))
			atMost(w, "bytes sent", k.settled().bytes, size+2_000_000)
		})
	}
	w.overLink("a game that reads small files gets no large one", func(w *world, k *link) {
		l := w.openOver(k)
		w.readInTurn(l, content, shuffled(namesIn(content, "set"), 1))
		k.settled()
		missing, err := l.Missing(w.ctx, loader.Everything())
		w.must(err)
		equal(w, "files that are missing", missing.Files, 10)
	})
	w.overLink("a guess does not count as used", func(w *world, k *link) {
		var events atomic.Int64
		w.config.OnEvent = func(e loader.Event) {
			if _, ok := e.(loader.IndexEvent); !ok {
				events.Add(1)
			}
		}
		l := w.openOver(k)
		size, _ := w.readInTurn(l, content, folder[:5])
		equal(w, "it has read ahead", k.settled().bytes > 2*size, true)
		equal(w, "events and reads", fmt.Sprint(events.Load(), l.Stats().Hits+l.Stats().Misses), "5 5")
	})
	w.overLink("it stops under PauseBackground", func(w *world, k *link) {
		l := w.openOver(k)
		w.readInTurn(l, content, shuffled(all, 1)[:20])
		l.PauseBackground(true)
		time.Sleep(roundTrip)
		k.taken()
		equal(w, "traffic after the pause", k.settled().bytes, 0)
		_, err := l.Clear(w.ctx)
		w.must(err)
		size, _ := w.readInTurn(l, content, folder)
		equal(w, "traffic of reads during it", k.settled(), traffic{requests: len(folder), bytes: size})
		l.PauseBackground(false)
		w.readInTurn(l, content, namesIn(content, "set04/"))
		atMost(w, "requests after it", int64(k.settled().requests), 40)
	})
	w.overLink("background reads make no guesses", func(w *world, k *link) {
		size, _ := w.readInTurn(w.openOver(k), content, folder[:20], loader.Background)
		equal(w, "bytes sent", k.settled().bytes, size)
	})
	w.overLink("guesses do not evict each other", func(w *world, k *link) {
		w.config.Quota = 1_500_000
		size, _ := w.readInTurn(w.openOver(k), content, shuffled(namesIn(content, "set"), 1)[:100])
		atMost(w, "bytes sent", k.settled().bytes, size+2*w.config.Quota)
	})
	w.overLink("a guess evicts nothing that was asked for", func(w *world, k *link) {
		w.config.Quota = 1_000_000
		l, asked := w.openOver(k), shuffled(namesIn(content, "set"), 1)[:70]
		for run := range slices.Chunk(asked, 10) {
			w.readInTurn(l, content, run)
			time.Sleep(time.Minute)
			w.wantWithinQuota(l)
		}
		equal(w, "it has read ahead", k.taken().bytes > 2*w.config.Quota, true)
		equal(w, "what was asked for is cached", w.cached(l, loader.Concepts(asked...)), true)
	})
}

func TestReadingAheadServesSeveralGoroutines(t *testing.T) {
	w, content := newWorld(t), aGame(4, 0)
	w.publish(content)
	w.overLink("four folders at once", func(w *world, k *link) {
		l := w.openOver(k)
		var readers sync.WaitGroup
		for i := range 4 {
			readers.Go(func() { w.readInTurn(l, content, namesIn(content, fmt.Sprintf("set%02d/", i))) })
			time.Sleep(roundTrip / 4)
		}
		readers.Wait()
		atMost(w, "requests", int64(k.settled().requests), int64(len(content)/3))
	})
}

func TestReadingAheadCountsWhatAFileUnpacksTo(t *testing.T) {
	w, content := newWorld(t), files{}
	for i := range uint64(60) {
		content[fmt.Sprintf("maps/%02d", i)] = append(noise(i, 2000), make([]byte, 400_000)...)
	}
	w.publish(content)
	w.overLink("four reads", func(w *world, k *link) {
		l := w.openOver(k)
		size, _ := w.readInTurn(l, content, namesIn(content, "")[:4])
		k.settled()
		usage, err := l.Usage(w.ctx)
		w.must(err)
		atMost(w, "bytes cached", usage.Bytes, size+8_000_000)
	})
}

func TestReadingAheadDoesNotDelayWhatIsAskedFor(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), aGame(10, 10)
	w.publish(content)
	names := shuffled(namesIn(content, "set"), 1)

	for _, connections := range []int{0, 1} {
		w.overLink(fmt.Sprint("if guesses hang, with ", connections, " connections"), func(w *world, k *link) {
			w.config.Connections = connections
			k.answer = func(_ http.ResponseWriter, r *http.Request) bool {
				if strings.HasPrefix(r.URL.Path, "/packs/") {
					<-r.Context().Done()
				}
				return false
			}
			_, took := w.readInTurn(w.openOver(k), content, namesIn(content, "set03/")[:30], loader.Normal)
			atMost(w, "milliseconds for each read", took.Milliseconds()/30, (roundTrip + 2*time.Millisecond).Milliseconds())
		})
	}
	w.overLink("a large file has the link to itself", func(w *world, k *link) {
		l := w.openOver(k)
		w.readInTurn(l, content, names[:20])
		size, took := w.readInTurn(l, content, []string{"tunes/09"})
		atMost(w, "round trips beyond its bytes", int64((took-time.Duration(size)*time.Second/time.Duration(k.speed))/roundTrip), 3)
	})
	w.overLink("and so has a prefetch", func(w *world, k *link) {
		k.speed = 1_000_000
		l := w.openOver(k)
		p := l.Prefetch(loader.Bundles("tunes"))
		time.Sleep(roundTrip)
		size, _ := w.readInTurn(l, content, names[:8])
		w.must(p.Wait(w.ctx))
		equal(w, "bytes sent", k.settled().bytes, size+p.Progress().TotalBytes)
	})
	w.overLink("a bandwidth limit holds only the guesses back", func(w *world, k *link) {
		w.config.Bandwidth = 1000
		_, took := w.readInTurn(w.openOver(k), content, namesIn(content, "set03/")[:30])
		atMost(w, "milliseconds for each read", took.Milliseconds()/30, (roundTrip + 2*time.Millisecond).Milliseconds())
	})
}

func TestAGuessKeepsItsRoomForTheLoadThatHasJoinedIt(t *testing.T) {
	w, content := newWorld(t), files{}
	for i := range uint64(20) {
		content[fmt.Sprintf("%02d", i)] = noise(i, 20_000)
	}
	w.putPlain(content, true)
	w.config.Quota = 210_000
	gate := loadertest.NewGate(1000)
	w.Always(pathOf(content["05"]), gate.Fault())
	l := w.open()
	for _, name := range []string{"00", "01", "02", "03", "04"} {
		w.want(l, name, content[name])
	}
	joined := inBackground(w.ctx, l, "05")
	w.await(gate.Reached(), "the file is on its way")
	w.until("the load waits for it", func() bool {
		isAwaited := func(d probe.Download) bool { return d.Concept == "05" && d.Priority == loader.Urgent.String() }
		return slices.ContainsFunc(probe.Of(l).Downloads(20), isAwaited)
	})
	l.PauseBackground(true) // which ends the guessing
	for i := 6; i < 20; i++ {
		w.want(l, fmt.Sprintf("%02d", i), content[fmt.Sprintf("%02d", i)])
	}
	gate.Release()
	w.must((<-joined).err)
	w.wantWithinQuota(l)
}
