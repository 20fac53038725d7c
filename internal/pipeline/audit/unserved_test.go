package audit

import (
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/transport"
)

// refusing serves a folder, but answers with a status for the files that it refuses.
func refusing(t *testing.T, dir string, status int, refuses func(fs.FileInfo) bool) destination.Reader {
	files := localhost.New(os.DirFS(dir), localhost.Options{})
	return serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, err := fs.Stat(os.DirFS(dir), r.URL.Path[1:]); err != nil || !refuses(info) {
			files.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "0")
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		_, _ = w.Write([]byte("<!doctype html>"))
	}))
}

func TestAHostThatServesOnlyKnownExtensionsIsNamedOnce(t *testing.T) {
	dir := built(t, sample.Files{"a": sample.Noise(1, 500), "b": sample.Noise(2, 500), "c": sample.Text(1, 5000)})
	for _, known := range [][]string{{".json"}, {".json", ".zst"}} {
		iis := refusing(t, dir, http.StatusNotFound, func(f fs.FileInfo) bool { return !slices.Contains(known, path.Ext(f.Name())) })
		for _, o := range []Options{{}, {Quick: true}} {
			if !expect(t, iis, o, "IIS serves only extensions that it knows") {
				t.Errorf("%v passed", known)
			}
		}
	}
}

func TestAFileThatIsTooLargeForItsHostIsNamed(t *testing.T) {
	dir := withPlainObject(t, "intro.mpg", make([]byte, 21e6))
	large := func(f fs.FileInfo) bool { return f.Size() > 20e6 }
	const want = "intro.mpg is stored in 21.0 MB, which seems too large for this host (Fastly"
	// A host for single-page apps answers 200 for what it lacks.
	for _, status := range []int{http.StatusNotFound, http.StatusOK, http.StatusRequestEntityTooLarge} {
		expect(t, refusing(t, dir, status, large), Options{}, want)
		expect(t, refusing(t, dir, status, large), Options{Quick: true}, want)
	}
	expect(t, refusing(t, dir, http.StatusServiceUnavailable, large), Options{Quick: true}, want)
}

func TestTheLimitThatIsNamedFitsTheHostAndWhatItServes(t *testing.T) {
	for _, c := range []struct {
		address      string // never asked
		served, size int64
		want         string
	}{
		{"https://game.pages.dev", 1e6, 150e6, "(Cloudflare Pages takes 26.2 MB)"},
		{"https://cdn.example", 90e6, 150e6, "(GitHub takes 104.9 MB)"},
		{"https://cdn.example", 160e6, 150e6, "missing (film): publish again"},
		{"https://cdn.example", 1e6, 19e6, "missing (film): publish again"},
	} {
		var problems problem.List
		failure := unserved{release.File{Path: "a", Size: c.size}, "film", fs.ErrNotExist}
		explain(host(t, c.address).(*destination.Host), []unserved{failure}, map[release.File]bool{{Path: "b", Size: c.served}: true}, &problems)
		sample.WantError(t, problems, c.want)
	}
}

func TestABusyHostIsNotTakenForASizeLimit(t *testing.T) {
	if isUnserved(release.File{Size: 1e6}, &transport.StatusError{Code: http.StatusServiceUnavailable}) {
		t.Error("the check would go on through an outage")
	}
}
