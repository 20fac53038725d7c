package audit

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// altered serves a built folder as a good host does, after alter has changed each answer.
func altered(dir string, alter func(r *http.Request, header http.Header, body []byte) []byte) http.Handler {
	files := localhost.New(os.DirFS(dir), localhost.Options{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, get := httptest.NewRecorder(), r.Clone(r.Context())
		get.Method = http.MethodGet
		files.ServeHTTP(answer, get)
		maps.Copy(w.Header(), answer.Header())
		body := alter(r, w.Header(), answer.Body.Bytes())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(body)
	})
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func TestAHostThatAlwaysCompressesPasses(t *testing.T) {
	cdn := serving(t, altered(built(t, sample.Files{"a": "content"}), func(r *http.Request, header http.Header, body []byte) []byte {
		if r.Header.Get("Range") != "" {
			return body
		}
		header.Set("Content-Encoding", "gzip")
		return gzipped(body)
	}))
	expect(t, cdn, Options{})
	expect(t, cdn, Options{Quick: true})
}

// withPlainObject writes a release whose one object is stored as it is, as any release
// tool may store it.
func withPlainObject(t *testing.T, name string, content []byte) string {
	object := release.Object{SHA256: release.Sum(content), Size: int64(len(content))}
	text, err := (&release.Index{Concepts: []release.Concept{{Name: name, Variants: []release.Variant{{Object: object}}}}}).Encode()
	sample.Must(t, err)
	index := release.Object{SHA256: release.Sum(text), Size: int64(len(text))}
	head, err := (&release.Head{Channel: "live", Sequence: 1, Indexes: []release.Range{{Object: index}}}).Encode()
	sample.Must(t, err)
	return sample.Tree(t, sample.Files{"live.json": string(head), index.File().Path: string(text), object.File().Path: string(content)})
}

func sniffGzip(_ *http.Request, header http.Header, body []byte) []byte {
	if bytes.HasPrefix(body, []byte("\x1f\x8b")) {
		header.Set("Content-Encoding", "gzip")
	}
	return body
}

func TestAGzipAssetThatBrowsersWouldUnpackIsFound(t *testing.T) {
	dir := withPlainObject(t, "map.gz", gzipped([]byte("a map")))
	expect(t, serving(t, localhost.New(os.DirFS(dir), localhost.Options{})), Options{})
	for _, o := range []Options{{}, {Quick: true}} {
		if !expect(t, serving(t, altered(dir, sniffGzip)), o, "map.gz cannot load") {
			t.Errorf("%+v passed", o)
		}
	}
}

func TestCloudflareWithoutACacheRuleIsFound(t *testing.T) {
	dir := built(t, sample.Files{"a": "content", "b": sample.Text(1, 100_000)})
	cloudflare := func(cached func(file string) bool) destination.Reader {
		return serving(t, altered(dir, func(r *http.Request, header http.Header, body []byte) []byte {
			header.Set("CF-Cache-Status", map[bool]string{true: "MISS", false: "DYNAMIC"}[cached(r.URL.Path)])
			return body
		}))
	}
	expect(t, cloudflare(func(file string) bool { return path.Ext(file) == ".zst" }), Options{}, "add a cache rule")
	expect(t, cloudflare(func(file string) bool { return file != "/live.json" }), Options{})
}

func TestAHeadThatACacheHasKeptIsFound(t *testing.T) {
	cdn := serving(t, altered(built(t, sample.Files{"a": "content"}), func(_ *http.Request, header http.Header, body []byte) []byte {
		header.Set("Age", "7200")
		return body
	}))
	expect(t, cdn, Options{}, "delays updates")
}

func TestASignedURLGoesNoFurtherThanItsHost(t *testing.T) {
	cdn := httptest.NewServer(altered(built(t, sample.Files{"a": "content"}), func(r *http.Request, _ http.Header, body []byte) []byte {
		if strings.Contains(r.Referer(), "secret") {
			t.Errorf("%s %s came with the Referer %s", r.Method, r.URL, r.Referer())
		}
		return body
	}))
	defer cdn.Close()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "token=secret" {
			http.Error(w, "", http.StatusForbidden)
			return
		}
		http.Redirect(w, r, cdn.URL+r.URL.Path, http.StatusFound)
	}))
	defer front.Close()
	for _, o := range []Options{{}, {Quick: true}} {
		expect(t, host(t, front.URL+"?token=secret"), o, "players send it only for the head")
	}
}

func TestABrokenDownloadGoesOnWithOrWithoutRanges(t *testing.T) {
	files := localhost.New(os.DirFS(built(t, sample.Files{"a": sample.Noise(1, 200_000)})), localhost.Options{})
	for ranges, want := range map[bool][]string{true: nil, false: {"large ones cannot stream"}} {
		var cut sync.Map
		cdn := serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !ranges {
				r.Header.Del("Range")
			}
			if _, again := cut.LoadOrStore(r.URL.Path, true); again {
				files.ServeHTTP(w, r)
				return
			}
			answer := httptest.NewRecorder()
			files.ServeHTTP(answer, r)
			maps.Copy(w.Header(), answer.Header())
			_, _ = io.CopyN(w, answer.Body, int64(answer.Body.Len()/2))
		}))
		expect(t, cdn, Options{}, want...)
	}
}
