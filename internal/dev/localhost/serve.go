// Package localhost is a local CDN for a folder of releases, which can be made slow and
// unreliable on purpose.
package localhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/secret"
)

// Options describes the link to imitate. The zero value is a perfect one.
type Options struct {
	Latency   time.Duration // before each response
	Bandwidth int64         // bytes a second, shared by all connections

	// Drop is the share of responses, from 0 to 1, that are cut at a random point.
	Drop float64
	Seed uint64

	// Log, if set, is told of each finished request, from any goroutine.
	Log func(Access)
}

// An Access is one request, and how it was answered.
type Access struct {
	Method, Path, Range string
	Status              int
	Bytes               int64
	Dropped             bool
}

type server struct {
	Options
	files fs.FS
	link  *rate.Limiter // nil for no limit

	mu   sync.Mutex // guards the fields below
	dice *rand.Rand
}

// New returns a handler for the files, which must be able to seek. It serves no
// listing, nothing whose name starts with a dot, and no secret that lies beside a release.
func New(files fs.FS, o Options) http.Handler {
	s := &server{Options: o, files: files, dice: rand.New(rand.NewPCG(o.Seed, 0))}
	if o.Bandwidth > 0 {
		s.link = rate.NewLimiter(rate.Limit(o.Bandwidth), int(min(max(o.Bandwidth/50, 1), 1<<20)))
	}
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &shapedWriter{ResponseWriter: w, ctx: r.Context(), link: s.link, cutAt: -1}
	s.mu.Lock()
	if s.dice.Float64() < s.Drop && r.Method == http.MethodGet {
		out.cutAt = s.dice.Float64()
	}
	s.mu.Unlock()
	if !workers.Sleep(r.Context(), s.Latency, nil) {
		return
	}
	s.answer(out, r)
	if s.Log != nil {
		s.Log(Access{r.Method, r.URL.EscapedPath(), r.Header.Get("Range"), out.status, out.sent, out.dropped})
	}
	if out.dropped {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func (s *server) answer(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Expose-Headers", "Content-Range, ETag, Retry-After")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
	case http.MethodOptions:
		h.Set("Access-Control-Allow-Headers", "*, Authorization")
		w.WriteHeader(http.StatusNoContent)
		return
	default:
		h.Set("Allow", "GET, HEAD, OPTIONS")
		http.Error(w, "this server only reads", http.StatusMethodNotAllowed)
		return
	}
	name := strings.TrimPrefix(r.URL.Path, "/")
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html" // a web build of the game may lie beside its release
	}
	if err := s.sendFile(w, r, name); err != nil {
		http.NotFound(w, r)
	}
}

func (s *server) sendFile(w http.ResponseWriter, r *http.Request, name string) error {
	if strings.Contains("/"+name, "/.") || strings.Contains(name, `\`) {
		return fs.ErrNotExist
	}
	f, err := s.files.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	content, seeks := f.(interface {
		io.ReadSeeker
		io.ReaderAt
	})
	if err != nil || !seeks || !info.Mode().IsRegular() {
		return errors.Join(err, fs.ErrNotExist)
	}
	h := w.Header()
	h.Set("Cache-Control", destination.HeadCacheControl)
	h.Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	if release.IsFilePath(name) {
		h.Set("Cache-Control", destination.FileCacheControl)
		h.Set("Content-Type", "application/octet-stream")
	} else if kind, err := secret.Find(name, content, info.Size()); err != nil {
		return err
	} else if kind != "" { // any web page may read from here, and the folder may be the whole project
		http.Error(w, "satchel serve does not send "+kind, http.StatusForbidden)
		return nil
	}
	// Last-Modified counts whole seconds, and two heads may share one.
	http.ServeContent(w, r, name, time.Time{}, content)
	return nil
}

var errDropped = errors.New("the connection was dropped on purpose")

// A shapedWriter paces a response, and may cut it.
type shapedWriter struct {
	http.ResponseWriter
	ctx   context.Context
	link  *rate.Limiter
	cutAt float64 // as a share of the body; negative for never

	status      int
	limit, sent int64
	dropped     bool
}

func (w *shapedWriter) WriteHeader(status int) {
	w.status, w.limit = status, math.MaxInt64
	if length, err := strconv.ParseInt(w.Header().Get("Content-Length"), 10, 64); err == nil && w.cutAt >= 0 {
		w.limit = int64(float64(length) * w.cutAt)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *shapedWriter) Write(p []byte) (written int, err error) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	for written < len(p) && err == nil {
		n := int(min(int64(len(p)-written), w.limit-w.sent))
		w.dropped = n == 0
		if w.dropped {
			return written, errDropped
		}
		if w.link != nil {
			n = min(n, w.link.Burst())
			if err := w.link.WaitN(w.ctx, n); err != nil {
				return written, err
			}
		}
		n, err = w.ResponseWriter.Write(p[written : written+n])
		written, w.sent = written+n, w.sent+int64(n)
		if err == nil && w.link != nil {
			err = http.NewResponseController(w.ResponseWriter).Flush()
		}
	}
	return written, err
}
