package build

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// serve returns a host with the files of a folder, and its count of requests.
func serve(t testing.TB, dir string, latency time.Duration) (*destination.Host, *atomic.Int64) {
	requests, files := new(atomic.Int64), http.FileServer(http.Dir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		time.Sleep(latency)
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL)
	sample.Must(t, err)
	host, err := destination.NewHost(u)
	sample.Must(t, err)
	return host, requests
}

func TestAFreshCheckoutTakesItsSmallFilesFromTheBasesPacks(t *testing.T) {
	files := sample.Files{"satchel.toml": "generate = [{ files = '*.png', scale = { low = 0.5 } }]"}
	for i := range 40 {
		files[fmt.Sprint(i, ".txt")], files[fmt.Sprint(i, ".png")] = sample.Text(i, 2000), sample.Picture(i, 8, 8)
	}
	o := Options{Source: sample.Tree(t, files), Out: t.TempDir()}
	published := run(t, o)
	host, requests := serve(t, o.Out, 0)
	sample.Write(t, o.Source, sample.Files{"1.txt": files["1.txt"] + "more", "1.png": sample.Picture(99, 8, 8)})
	fresh := Options{Source: o.Source, Out: t.TempDir(), Base: &Base{host, published.Head}}
	got, count := run(t, fresh), requests.Load()
	if want := run(t, o); count != 2 || !reflect.DeepEqual(got.Head.Indexes, want.Head.Indexes) {
		t.Errorf("%d requests gave %+v, want %+v", count, got.Head, want.Head)
	}
	sample.Must(t, os.Remove(published.folder.Path(published.Packs[0].File().Path)))
	if fresh.Out = t.TempDir(); !reflect.DeepEqual(run(t, fresh).Head.Indexes, got.Head.Indexes) {
		t.Error("without the pack, the release is another")
	}
}

func TestGeneratedFilesComeFromABaseThatTheSignerVouchedFor(t *testing.T) {
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("the generator is cat")
	}
	_, key, err := ed25519.GenerateKey(nil)
	sample.Must(t, err)
	source := sample.Tree(t, sample.Files{"satchel.toml": "generate = [{ files = 'a', command = ['cat', '{input}', '{input}'] }]", "a": "x"})
	signed, unsigned := run(t, Options{Source: source, Out: t.TempDir(), Key: key}), run(t, Options{Source: source, Out: t.TempDir()})
	t.Setenv("PATH", "")
	build := func(base built, rehash bool) error {
		_, err := Run(t.Context(), Options{Source: source, Out: t.TempDir(), Key: key, Rehash: rehash, Base: &Base{base.folder, base.Head}})
		return err
	}
	sample.Must(t, build(signed, false))
	sample.WantError(t, build(signed, true), "cat is not installed")
	sample.WantError(t, build(unsigned, false), "cat is not installed")
	sample.Write(t, source, sample.Files{"a": "y"})
	sample.WantError(t, build(signed, false), "cat is not installed")
}
