package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const fileSize = 100_000

var file = noise(1, fileSize)

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// newOrigin serves file at /f.
func newOrigin(t testing.TB) *loadertest.Origin {
	o := loadertest.NewOrigin()
	t.Cleanup(o.Close)
	o.Put("f", file)
	return o
}

func newClient(t testing.TB, cfg transport.Config) *transport.Client {
	t.Helper()
	c, err := transport.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func setUp(t testing.TB) (*loadertest.Origin, *transport.Client) {
	o := newOrigin(t)
	return o, newClient(t, transport.Config{Origin: o.URL("live.json")})
}

func serve(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func open(t testing.TB, c *transport.Client, r transport.Request) *transport.Stream {
	t.Helper()
	s, err := c.Open(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// readAll reads as a caller must, on top of the bytes that it holds.
func readAll(s *transport.Stream, held []byte) (data []byte, restarts int, err error) {
	if s.Offset() == 0 {
		held = nil
	}
	buffer := bytes.NewBuffer(slices.Clone(held))
	for {
		if _, err = io.Copy(buffer, s); !errors.Is(err, transport.ErrRestarted) {
			return buffer.Bytes(), restarts, err
		}
		restarts++
		buffer.Reset()
	}
}

func get(t testing.TB, c *transport.Client, r transport.Request) ([]byte, error) {
	return getWith(t.Context(), c, r)
}

func getWith(ctx context.Context, c *transport.Client, r transport.Request) ([]byte, error) {
	s, err := c.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	data, _, err := readAll(s, nil)
	return data, err
}

func mustGet(t testing.TB, c *transport.Client, r transport.Request, want []byte) {
	t.Helper()
	if got, err := get(t, c, r); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes (equal: %v), want %d; error: %v", len(got), bytes.Equal(got, want), len(want), err)
	}
}

func mustFail(t testing.TB, c *transport.Client, r transport.Request, want error) error {
	t.Helper()
	_, err := get(t, c, r)
	if err == nil || want != nil && !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	return err
}

func ranges(o *loadertest.Origin, path string) []string {
	var list []string
	for _, r := range o.Requests(path) {
		list = append(list, r.Range)
	}
	return list
}

// serveFile answers with file, or with the range of it that r asks for.
func serveFile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
}

func class(c transport.Class) func() transport.Class { return func() transport.Class { return c } }
