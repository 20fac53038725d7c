package loader_test

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/loader"
)

// A moodyHost is a quietHost behind a network that can fail in several ways.
type moodyHost struct {
	*quietHost
	mood atomic.Pointer[func(*http.Request) (*http.Response, error)]
}

func (h *moodyHost) RoundTrip(r *http.Request) (*http.Response, error) {
	if mood := h.mood.Load(); mood != nil {
		return (*mood)(r)
	}
	return h.quietHost.RoundTrip(r)
}

func (h *moodyHost) start(t *testing.T, c loader.Config) *loader.Loader {
	c.IndexURL, c.HTTPClient = "http://127.0.0.1/index.json", &http.Client{Transport: h}
	c.Profile.Quality = "high"
	l, err := loader.Open(c)
	is(t, err, nil)
	t.Cleanup(func() { is(t, l.Close(), nil) })
	return l
}

func answer(status int, contentType, body string) func(*http.Request) (*http.Response, error) {
	return func(r *http.Request) (*http.Response, error) {
		header := http.Header{"Content-Type": {contentType}}
		return &http.Response{StatusCode: status, Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
	}
}

var outages = map[string]func(*http.Request) (*http.Response, error){
	"no network": func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Err: syscall.ENETUNREACH}
	},
	"a portal's certificate": func(*http.Request) (*http.Response, error) {
		return nil, &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}
	},
	"a portal's page":   answer(http.StatusOK, "text/html", "<!doctype html><title>Log in</title>"),
	"a portal's status": answer(http.StatusNetworkAuthenticationRequired, "text/plain", "log in"),
	"a busy host":       answer(http.StatusServiceUnavailable, "text/plain", "busy"),
	"a silent host": func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	},
}

// eachOutage runs a test in a bubble for each way in which a network fails for a while.
func eachOutage(t *testing.T, index string, test func(t *testing.T, host *moodyHost, begin, end func())) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host := &moodyHost{quietHost: newQuietHost(index)}
				test(t, host, func() { host.mood.Store(&outage) }, func() { host.mood.Store(nil) })
			})
		})
	}
}

func TestAWaitingHandleRecoversWhenTheCauseGoesAway(t *testing.T) {
	sum := fmt.Sprintf(`"sha256": "%x"`, sha256.Sum256([]byte("a")))
	index := `[{"concept": "hashless", "concrete-asset": "a"}, {"concept": "hashed", "concrete-asset": "a", ` + sum + `}]`
	eachOutage(t, index, func(t *testing.T, host *moodyHost, begin, end func()) {
		host.set("/a", "a")
		l := host.start(t, loader.Config{})
		is(t, l.Refresh(t.Context()), nil)
		begin()
		scope := l.NewScope()
		handles := []loader.Handle[string]{loader.Load(scope, "hashless", text), loader.Load(scope, "hashed", text)}
		for range 30 {
			playFor(l, time.Second)
		}
		for _, h := range handles {
			equal(t, "the state in the outage", h.State(), loader.Failed)
		}
		end()
		playFor(l, 2*time.Minute)
		for _, h := range handles {
			equal(t, "the value afterwards", value(h), "a")
		}
		is(t, scope.Err(), nil)
	})
}

func TestAPrefetchCanWaitForTheNetwork(t *testing.T) {
	const count = 40
	var entries []string
	for i := range count {
		entries = append(entries, fmt.Sprintf(`{"concept": "c%d", "concrete-asset": "f%d"}`, i, i))
	}
	for _, hasIndex := range []bool{false, true} {
		eachOutage(t, "["+strings.Join(entries, ",")+"]", func(t *testing.T, host *moodyHost, begin, end func()) {
			for i := range count {
				host.set(fmt.Sprint("/f", i), fmt.Sprint("text ", i))
			}
			if !hasIndex {
				begin()
			}
			l := host.start(t, loader.Config{})
			equal(t, "there is an index", l.Refresh(t.Context()) == nil, hasIndex)
			begin()
			patient := l.Keep(loader.Everything(), loader.WaitForNetwork)
			equal(t, "without the option it fails", l.Prefetch(loader.Everything()).Wait(t.Context()) != nil, true)
			time.Sleep(time.Minute)
			before := l.Stats().Requests
			time.Sleep(10 * time.Minute)
			if p, n := patient.Progress(), l.Stats().Requests-before; p.Done || !p.Waiting || p.Failed > 0 || n > 1500 {
				t.Fatalf("in the outage: %+v, with %d requests in ten minutes", p, n)
			}
			end()
			is(t, patient.Wait(t.Context()), nil)
			if p := patient.Progress(); p.Waiting || p.Files+p.Cached != count {
				t.Fatalf("afterwards: %+v", p)
			}
		})
	}
}

func TestAWaitingPrefetchGoesOnAtOnceWhenTheGameIsOnlineAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost(`[{"concept": "a", "concrete-asset": "a"}]`)
		host.set("/a", "a")
		l := host.open(t, nil)
		l.SetOffline(true)
		p := l.Prefetch(loader.Everything(), loader.WaitForNetwork)
		time.Sleep(time.Hour)
		start := time.Now()
		l.SetOffline(false)
		is(t, p.Wait(t.Context()), nil)
		equal(t, "the wait", time.Since(start), 0)
	})
}

func TestAPrefetchThatWaitsForTheNetworkStillFailsForAMissingFile(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`[{"concept": "a", "concrete-asset": "a"}]`)
	is(t, w.open().Prefetch(loader.Everything(), loader.WaitForNetwork).Wait(w.ctx), loader.ErrNotOnHost)
}

const greetings = `[{"concept": "hello", "concrete-asset": "{language}/hello"}]`

// bakedEnglish is greetings in a binary.
var bakedEnglish = fstest.MapFS{"index.json": {Data: []byte(greetings)}, "en/hello": {Data: []byte("hello")}}

func TestTheOldLanguageStaysUntilTheNewOneArrives(t *testing.T) {
	eachOutage(t, greetings, func(t *testing.T, host *moodyHost, begin, end func()) {
		host.set("/de/hello", "hallo")
		host.set("/fr/hello", "salut")
		l := host.start(t, loader.Config{Baked: bakedEnglish, Profile: loader.Profile{Language: "de"}})
		h := loader.Load(l.NewScope(loader.Follow), "hello", text)
		playFor(l, time.Second)
		equal(t, "at first", value(h), "hallo")
		begin()
		is(t, l.SetProfile(loader.Profile{Language: "fr"}), nil)
		later := loader.Load(l.NewScope(loader.Follow), "hello", text)
		for range 30 {
			playFor(l, time.Second)
		}
		equalLists(t, "in the outage", []string{value(h), value(later)}, "hallo", "hallo")
		end()
		playFor(l, 3*time.Minute)
		equalLists(t, "afterwards", []string{value(h), value(later)}, "salut", "salut")
	})
}

func TestABakedVariantServesWithinASecondWhenTheHostIsSilent(t *testing.T) {
	w := newWorld(t)
	content := files{"satchel.toml": []byte("core = ['menu']\n[[asset]]\nfiles = 'menu/{language}/*'\n[needs]\n'menu/a' = ['menu/b']\n")}
	for _, name := range []string{"en/a", "de/a", "en/b", "de/b", "en/c", "de/c"} {
		content["menu/"+name] = []byte(name)
	}
	w.publish(content)
	baked := w.bake(false)
	synctest.Test(t, func(t *testing.T) {
		host := &moodyHost{quietHost: newQuietHost("")}
		host.mood.Store(new(outages["a silent host"]))
		l, start := host.start(t, loader.Config{Baked: baked, Profile: loader.Profile{Language: "de"}}), time.Now()
		shown, err := loader.Load(l.NewScope(), "menu/a", text).Wait(t.Context())
		is(t, err, nil)
		next, err := l.Bytes(t.Context(), "menu/c")
		is(t, err, nil)
		equalLists(t, "the stand-ins", []string{shown, string(next)}, "en/a", "en/c")
		equal(t, "both came within a second", time.Since(start) < time.Second, true)
	})
}

func TestAPrefetchLargerThanItsWindowGetsEveryFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 9000
		host, entries := newQuietHost(""), make([]string, count)
		for i := range entries {
			entries[i] = fmt.Sprintf(`{"concept": "c%d", "concrete-asset": "f%d"}`, i, i)
			host.set(fmt.Sprint("/f", i), fmt.Sprint(i))
		}
		host.set("/index.json", "["+strings.Join(entries, ",")+"]")
		l := host.open(t, nil)
		l.PauseBackground(true)
		p := l.Prefetch(loader.Everything(), loader.Background)
		synctest.Wait()
		if queued := l.Stats().Queued; queued == 0 || queued >= count {
			t.Errorf("%d files are in the queue", queued)
		}
		l.PauseBackground(false)
		is(t, p.Wait(t.Context()), nil)
		equal(t, "files", p.Progress().Files, count)
	})
}
