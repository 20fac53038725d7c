package devserver_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

type answer struct {
	status int
	header http.Header
	body   string
}

func (r *rig) get(path string, header ...string) answer {
	req, err := http.NewRequest(http.MethodGet, r.url(path), nil)
	sample.Must(r.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	sample.Must(r.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	sample.Must(r.t, err)
	return answer{resp.StatusCode, resp.Header, string(body)}
}

func objectPath(content string) string {
	return "/" + release.Object{SHA256: release.Sum([]byte(content))}.File().Path
}

func serveFolder(t *testing.T, folder, addr string) (stop func()) {
	listener, err := net.Listen("tcp", addr)
	sample.Must(t, err)
	host := &http.Server{Handler: localhost.New(os.DirFS(folder), localhost.Options{}), ReadHeaderTimeout: timeout}
	go func() { _ = host.Serve(listener) }()
	return func() { _ = host.Close() }
}

func TestAnObjectKeepsItsBytesWhenItsFileChanges(t *testing.T) {
	small, large := "<script>alert(1)</script>", sample.Noise(1, 1<<20)
	r := newRig(t, sample.Files{"small.html": small, "large.bin": large})
	r.save("small.html", "other")
	r.save("large.bin", sample.Noise(2, 1<<20))
	for _, content := range []string{small, large} {
		a := r.get(objectPath(content))
		if a.body != content || a.header.Get("Content-Type") != "application/octet-stream" || a.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("got %d bytes with %v", len(a.body), a.header)
		}
	}
	if a := r.get(objectPath(large), "Range", "bytes=1000-"); a.status != http.StatusPartialContent || a.body != large[1000:] {
		t.Errorf("a range got status %d and %d bytes", a.status, len(a.body))
	}
	for _, path := range []string{objectPath("unknown"), "/small.html", "/objects/../small.html"} {
		if a := r.get(path); a.status != http.StatusNotFound {
			t.Errorf("%s got status %d", path, a.status)
		}
	}
}

func TestTheHeadIsHeldUntilThereIsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRigInBubble(t, sample.Files{"a": "1"})
		ask := func(after uint64) (sequence uint64, held time.Duration) {
			began := time.Now()
			head := r.head(fmt.Sprint("after=", after))
			if !head.Dev {
				t.Error("the head is not marked as a dev server's")
			}
			return head.Sequence, time.Since(began)
		}
		first, held := ask(1)
		if held != 0 {
			t.Errorf("a game that is behind waited %v", held)
		}
		if got, held := ask(first); got != first || held != 4*time.Second {
			t.Errorf("with no change, the answer was %d after %v", got, held)
		}
		time.AfterFunc(time.Second, func() { r.save("a", "22") })
		if got, held := ask(first); got <= first || held < time.Second || held > 2*time.Second {
			t.Errorf("with a change after 1s, the answer was %d after %v", got, held)
		}
	})
}

func TestOnlyKnownHostsAndOriginsReadContent(t *testing.T) {
	r := startRig(t, devserver.Options{Source: t.TempDir(), Hosts: []string{"Studio.test"}, Origins: []string{"https://game.test/"}})
	for origin, allowed := range map[string]bool{
		"http://localhost:3000": true, "http://127.0.0.1:1": true, "http://[::1]:1": true, "https://game.test": true,
		"https://other.test": false, "null": false, "http://localhost.other.test": false, "http://game.test": false,
	} {
		a := r.get(devserver.HeadPath, "Origin", origin)
		if (a.status == http.StatusOK) != allowed || (a.header.Get("Access-Control-Allow-Origin") == origin) != allowed {
			t.Errorf("origin %s got status %d with %v", origin, a.status, a.header)
		}
	}
	for host, allowed := range map[string]bool{"localhost:1": true, "studio.test:1": true, "[::1]:1": true, "other.test": false, "127.0.0.1.other.test": false} {
		if a := r.get(devserver.HeadPath, "Host", host); (a.status == http.StatusOK) != allowed {
			t.Errorf("host %s got status %d", host, a.status)
		}
	}
}

func TestAFewFilesLieOverAPublishedRelease(t *testing.T) {
	out, story := t.TempDir(), sample.Text(1, 20_000) // it is published compressed
	_, err := build.Run(t.Context(), build.Options{Out: out, Channel: "live", Source: sample.Tree(t, sample.Files{
		"satchel.toml":   "[[asset]]\nfiles = 'text/{language}/*'\n",
		"text/en/hi.txt": "hello", "text/de/hi.txt": "hallo", "story.txt": story, "damaged.txt": "sound",
		"good.json": "[1]", "loose.json": "a: 1",
	})})
	sample.Must(t, err)
	sample.Write(t, out, sample.Files{objectPath("sound")[1:]: "wrong"})
	folder := destination.NewFolder(out)
	head, err := destination.ReadHead(t.Context(), folder, "live")
	sample.Must(t, err)
	x, err := destination.ReadIndex(t.Context(), folder, head.Indexes[0].Object)
	sample.Must(t, err)

	r := startRig(t, devserver.Options{Source: sample.Tree(t, sample.Files{"text/de/hi.txt": "servus"}), Base: &devserver.Base{Site: folder, Index: x}})
	g := r.play(loader.Config{Profile: loader.Profile{Language: "de"}})
	g.shows("text/hi.txt", "servus")
	g.shows("story.txt", story)
	r.play(loader.Config{Profile: loader.Profile{Language: "en"}}).shows("text/hi.txt", "hello")
	r.save("text/de/hi.txt", "moin")
	g.shows("text/hi.txt", "moin")
	r.remove("text")
	g.shows("text/hi.txt", "hallo")
	r.save("good.json", "[2")
	r.awaitProblem("good.json", "last good")
	r.save("loose.json", "a: 2") // the published one is no better
	g.shows("loose.json", "a: 2")
	g.shows("good.json", "[1]")
	if a := r.get(objectPath("sound")); a.status != http.StatusBadGateway {
		t.Errorf("a damaged published file got status %d: %q", a.status, a.body)
	}
}
