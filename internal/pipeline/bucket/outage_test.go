package bucket

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// A fault answers a request in a proxy's place. forward gets the store's own answer.
type fault func(w http.ResponseWriter, r *http.Request, forward func() *httptest.ResponseRecorder)

func relay(w http.ResponseWriter, answer *httptest.ResponseRecorder, bytes int) {
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:bytes])
}

func refuseWith(status int, body string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) {
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, body, status)
	}
}

func dropConnection(http.ResponseWriter, *http.Request, func() *httptest.ResponseRecorder) {
	panic(http.ErrAbortHandler)
}

func loseAnswer(_ http.ResponseWriter, _ *http.Request, forward func() *httptest.ResponseRecorder) {
	forward()
	panic(http.ErrAbortHandler)
}

func cutAnswer(w http.ResponseWriter, _ *http.Request, forward func() *httptest.ResponseRecorder) {
	answer := forward()
	relay(w, answer, answer.Body.Len()/2)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func fallSilent(_ http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// behindProxy opens a bucket through a proxy that answers with the fault whenever strikes says so.
func behindProxy(t *testing.T, server *testenv.S3, prefix string, f fault, strikes func(*http.Request) bool) *Bucket {
	target, err := url.Parse(server.Endpoint)
	sample.Must(t, err)
	store := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward := func() *httptest.ResponseRecorder {
			answer := httptest.NewRecorder()
			store.ServeHTTP(answer, r)
			return answer
		}
		if strikes(r) {
			f(w, r, forward)
		} else {
			answer := forward()
			relay(w, answer, answer.Body.Len())
		}
	}))
	t.Cleanup(proxy.Close)
	b, err := Open(t.Context(), &url.URL{Host: server.Bucket, Path: prefix}, Options{Endpoint: proxy.URL})
	sample.Must(t, err)
	b.partSize, b.patience.pauses = 5<<20, backoff.Policy{First: time.Millisecond, Max: 5 * time.Millisecond}
	return b
}

// inBursts lets each distinct request fail that many times, and then through once.
func inBursts(length int) func(*http.Request) bool {
	var mu sync.Mutex
	counts := map[string]int{}
	return func(r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		key := r.Method + r.URL.String()
		counts[key]++
		return counts[key]%(length+1) != 0
	}
}

func rideOutFaults(t *testing.T, server *testenv.S3) {
	files, out := sample.Files{"large": sample.Noise(1, 5<<20+1)}, t.TempDir()
	for i := range 30 {
		files[fmt.Sprint("small/", i)] = fmt.Sprint(i)
	}
	built, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out})
	sample.Must(t, err)
	publishTo := func(b *Bucket) error {
		_, err := publish.Publish(t.Context(), destination.NewFolder(out), built.Head, publish.Options{To: b, Channel: "live"})
		return err
	}
	const slowDown = "<Error><Code>SlowDown</Code></Error>"
	for name, c := range map[string]struct {
		fault fault
		burst int
	}{
		"dropped": {dropConnection, 6}, "503": {refuseWith(503, slowDown), 6}, "429": {refuseWith(429, ""), 2},
		"gateway": {refuseWith(522, "<html>"), 2}, "lost": {loseAnswer, 2}, "cut": {cutAnswer, 2},
	} {
		t.Run(name, func(t *testing.T) {
			b := behindProxy(t, server, "/faults-"+name, c.fault, inBursts(c.burst))
			sample.Must(t, publishTo(b))
			_, err := publish.Promote(t.Context(), "live", publish.Options{To: b, Channel: "qa"})
			sample.Must(t, err)
			if head, err := destination.ReadHead(t.Context(), b, "qa"); err != nil || head.Sequence != 1 || !destination.SameContent(head.Indexes, built.Head.Indexes) {
				t.Fatalf("got %+v, %v", head, err)
			}
			named, err := destination.Files(t.Context(), b, built.Head.Indexes)
			sample.Must(t, err)
			for _, f := range named {
				sample.Must(t, destination.CopyFile(t.Context(), io.Discard, b, f))
			}
		})
	}

	t.Run("silent", func(t *testing.T) {
		var requests atomic.Int32
		b := behindProxy(t, server, "/faults-silent", fallSilent, func(*http.Request) bool { return requests.Add(1) == 1 })
		b.patience.silence = time.Second
		sample.Must(t, b.Put(t.Context(), release.Object{SHA256: release.Sum([]byte("a")), Size: 1}.File(), strings.NewReader("a")))
	})

	for cause, f := range map[string]fault{"the service answers 503 SlowDown": refuseWith(503, slowDown), "the connection fails": dropConnection} {
		t.Run("for good: "+cause, func(t *testing.T) {
			b := behindProxy(t, server, "/faults-for-good", f, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/objects/") })
			var notices []string
			b.patience.outage, b.options.Waiting = 200*time.Millisecond, func(err error) { notices = append(notices, err.Error()) }
			sample.WantError(t, publishTo(b), "put s3://assets/faults-for-good/objects/", cause, "run this again")
			if top, err := b.List(t.Context(), ""); len(top) != 0 || err != nil || len(notices) > 1 {
				t.Errorf("it left %v, %v, and said %q", top, err, notices)
			}
		})
	}
}

// A clockedStore answers 503 until an instant, without a network, so that a fake clock can run.
type clockedStore struct{ back time.Time }

func (s clockedStore) Do(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if time.Now().Before(s.back) {
		answer.WriteHeader(http.StatusServiceUnavailable)
	}
	response := answer.Result()
	response.Request = r
	return response, nil
}

func TestAnOutageOfAMinuteIsRiddenOutAndALongerOneIsNamed(t *testing.T) {
	mock := newMockStore(t, ignoresConditions)
	for outage, ridden := range map[time.Duration]bool{time.Minute + 10*time.Second: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			var notices []error
			start, b := time.Now(), mock.open(t, Options{Waiting: func(cause error) { notices = append(notices, cause) }})
			b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.HTTPClient = clockedStore{start.Add(outage)} })
			err := b.Delete(context.Background(), "file")
			if took := time.Since(start); (err == nil) != ridden || took > 90*time.Second || len(notices) != 1 {
				t.Errorf("an outage of %v gave %v after %v, and the notices %v", outage, err, took, notices)
			}
			if !ridden {
				sample.WantError(t, err, "the service answers 503")
			}
		})
	}
}
