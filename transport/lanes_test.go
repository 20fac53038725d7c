package transport_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/transport"
)

// An h2Server answers /who with the client's address, /hold with headers only, /mute with nothing
// the first time, and anything else with file.
type h2Server struct {
	*pipeServer
	muted atomic.Pointer[string] // the connection that has gone silent
}

func newH2Server(t *testing.T) *h2Server {
	s := &h2Server{}
	s.pipeServer = servePipes(t, true, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mute" {
			s.muted.CompareAndSwap(nil, &r.RemoteAddr)
		}
		switch muted := s.muted.Load(); {
		case muted != nil && *muted == r.RemoteAddr:
			<-r.Context().Done()
		case r.URL.Path == "/who":
			_, _ = io.WriteString(w, r.RemoteAddr)
		case r.URL.Path == "/hold":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			serveFile(w, r)
		}
	})
	return s
}

func (s *h2Server) who(t *testing.T, c *transport.Client, k transport.Class) string {
	t.Helper()
	address, err := get(t, c, transport.Request{URL: s.URL + "/who", Class: class(k)})
	if err != nil {
		t.Fatal(err)
	}
	return string(address)
}

func TestAColdBurstDialsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newH2Server(t)
		c := newClient(t, transport.Config{Client: s.Client()})
		if health.Of(c).Multiplexed() {
			t.Error("multiplexed before any answer")
		}
		var burst sync.WaitGroup
		for range 64 {
			burst.Go(func() { mustGet(t, c, transport.Request{URL: s.URL + "/f"}, file) })
		}
		burst.Wait()
		if n := s.connections.Load(); n != 1 || !health.Of(c).Multiplexed() {
			t.Errorf("%d connections, multiplexed: %v", n, health.Of(c).Multiplexed())
		}
	})
}

func TestBulkKeepsTheWarmConnectionAndUrgentGetsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newH2Server(t)
		c := newClient(t, transport.Config{Client: s.Client()})
		first := s.who(t, c, transport.Normal)
		open(t, c, transport.Request{URL: s.URL + "/hold", Class: class(transport.Bulk)})
		synctest.Wait()
		if s.who(t, c, transport.Urgent) == first || s.who(t, c, transport.Normal) == first || s.who(t, c, transport.Bulk) != first || s.who(t, c, transport.Background) != first {
			t.Error("a class is on the wrong lane")
		}
		if n := s.connections.Load(); n != 2 {
			t.Errorf("%d connections", n)
		}
	})
}

type wrapped struct{ http.RoundTripper }

func TestAStalledConnectionIsNotUsedForTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, opaque := range []bool{false, true} {
			s := newH2Server(t)
			client := s.Client()
			if opaque {
				client = &http.Client{Transport: wrapped{client.Transport}}
			}
			c := newClient(t, transport.Config{Client: client})
			mustGet(t, c, transport.Request{URL: s.URL + "/mute"}, file)
		}
	})
}

func TestTheCallersClientKeepsItsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newH2Server(t)
		c := newClient(t, transport.Config{Client: s.Client()})
		first := s.who(t, c, transport.Normal)
		_ = mustFail(t, c, transport.Request{URL: s.URL + "/f", Size: 1}, transport.ErrMismatch)
		c.Close()
		if s.who(t, newClient(t, transport.Config{Client: s.Client()}), transport.Normal) != first {
			t.Error("the connection was closed")
		}
	})
}

func TestAnUntrustedCertificateIsNotRetried(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(serveFile))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()
	c := newClient(t, transport.Config{})
	if err := mustFail(t, c, transport.Request{URL: s.URL}, transport.ErrIntercepted); !strings.Contains(err.Error(), "certificate") || c.Stats().Requests != 1 {
		t.Errorf("%v after %+v", err, c.Stats())
	}
}

func TestOneHTTP1ConnectionServesFilesRangesAndMisses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := servePipes(t, false, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/f" {
				http.NotFound(w, r)
				return
			}
			serveFile(w, r)
		})
		c := newClient(t, transport.Config{Client: s.Client()})
		for range 20 {
			mustGet(t, c, transport.Request{URL: s.URL + "/f"}, file)
			synctest.Wait() // until the connection is idle
			mustGet(t, c, transport.Request{URL: s.URL + "/f", Offset: 5, Length: 5}, file[5:10])
			synctest.Wait()
			_ = mustFail(t, c, transport.Request{URL: s.URL + "/x"}, transport.ErrNotFound)
			synctest.Wait()
		}
		if n := s.connections.Load(); n != 1 {
			t.Errorf("%d connections for 60 requests", n)
		}
	})
}
