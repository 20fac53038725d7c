package devserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const (
	// holdLimit is how long a request for a later head waits. It is well under a
	// loader's default stall timeout.
	holdLimit = 4 * time.Second

	// maxBuffered is the size up to which a published file is verified before it is sent.
	maxBuffered = 8 << 20
)

// HeadPath is the path of the index URL.
const HeadPath = "/" + destination.DefaultChannel + ".json"

// ServeHTTP serves the head and the objects. A request must name the server by an IP
// address, as localhost, or as one of Options.Hosts: any other name may be one that a
// web page has pointed here. Pages on loopback, on the server's own host and at
// Options.Origins may read the answers.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h, host := w.Header(), Hostname(r.Host)
	h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store") // the loader has a cache of its own
	if _, err := netip.ParseAddr(host); err != nil && !IsLoopback(host) && !slices.ContainsFunc(s.options.Hosts, func(allowed string) bool { return Hostname(allowed) == host }) {
		http.Error(w, "this server does not answer to that name: use its address, or start it with --allow-host", http.StatusMisdirectedRequest)
		return
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if !s.allowsOrigin(origin, host) {
			http.Error(w, "pages of that origin may not read this server: start it with --allow-origin", http.StatusForbidden)
			return
		}
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Expose-Headers", "Content-Range, ETag")
	}
	switch name := strings.TrimPrefix(r.URL.Path, "/"); {
	case r.Method == http.MethodOptions:
		h.Set("Access-Control-Allow-Headers", "*, Authorization")
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.Set("Allow", "GET, HEAD, OPTIONS")
		http.Error(w, "this server only reads", http.StatusMethodNotAllowed)
	case r.URL.Path == HeadPath:
		s.serveHead(w, r)
	case release.IsFilePath(name):
		s.serveObject(w, r, name)
	default:
		http.Error(w, "not found: the index URL is "+HeadPath, http.StatusNotFound)
	}
}

// Hostname returns the name or address in a Host header, in lower case.
func Hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// IsLoopback reports whether a name or an address can only mean this machine.
func IsLoopback(hostname string) bool {
	addr, err := netip.ParseAddr(hostname)
	return hostname == "localhost" || err == nil && addr.IsLoopback()
}

func (s *Server) allowsOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" {
		return false
	}
	name := Hostname(u.Host)
	return IsLoopback(name) || strings.HasSuffix(name, ".localhost") || name == host ||
		slices.ContainsFunc(s.options.Origins, func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) })
}

func (s *Server) serveHead(w http.ResponseWriter, r *http.Request) {
	var base release.Digest
	_ = base.UnmarshalText([]byte(r.FormValue(release.BaseParameter))) // without one, the game gets a whole index
	head, err := s.heads.of(s.Await(r.Context(), r.FormValue("after")), base)
	if err != nil {
		s.options.Warn(err)
		http.Error(w, "the index cannot be written: see the server's messages", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(head) // a game may leave at any time
}

// Await returns the current edition. If that has the given sequence number, it first
// waits a few seconds for another.
func (s *Server) Await(ctx context.Context, after string) *Edition {
	if e := s.Edition(); after == strconv.FormatUint(e.Sequence, 10) {
		select {
		case <-e.replaced:
		case <-time.After(holdLimit):
		case <-ctx.Done():
		case <-s.stopped:
		}
	}
	return s.Edition()
}

func (s *Server) serveObject(w http.ResponseWriter, r *http.Request, name string) {
	w.Header().Set("Content-Type", "application/octet-stream") // never a page, whatever it holds
	w.Header().Set("ETag", `"`+path.Base(name)+`"`)
	var digest release.Digest
	content, err := io.ReadSeekCloser(nil), fs.ErrNotExist
	if digest.UnmarshalText([]byte(path.Base(name))) == nil {
		content, err = s.openLocal(digest)
	}
	if f, ok := s.published[name]; err != nil && ok {
		s.relay(w, r, f)
		return
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errChanged):
		http.Error(w, "no file has this content any more: ask for the head again", http.StatusNotFound)
	case err != nil:
		s.options.Warn(err)
		http.Error(w, "the object cannot be read: see the server's messages", http.StatusInternalServerError)
	default:
		defer content.Close()
		http.ServeContent(w, r, "", time.Time{}, content)
	}
}

func (s *Server) openLocal(d release.Digest) (io.ReadSeekCloser, error) {
	if text := s.heads.find(d); text != nil {
		return nopCloser{bytes.NewReader(text.data)}, nil
	}
	content, err := s.copies.open(d)
	if err == nil {
		return content, nil
	}
	source, planned := s.Edition().sourceOf(d)
	if !planned {
		return nil, err
	}
	info, err := os.Stat(source)
	if err == nil {
		err = s.copies.keep(release.Object{SHA256: d, Size: info.Size()}, source)
	}
	if err != nil {
		return nil, err
	}
	return s.copies.open(d)
}

// relay sends a file of the published release. A redirect would not do, as a bucket may
// need credentials, and a host need not let a page on loopback read it.
func (s *Server) relay(w http.ResponseWriter, r *http.Request, f release.File) {
	var buffer bytes.Buffer
	out := io.Writer(&buffer)
	if f.Size > maxBuffered {
		out = w
	}
	err := destination.CopyFile(r.Context(), out, s.options.Base.Site, f)
	if err != nil && r.Context().Err() == nil {
		s.options.Warn(err)
	}
	switch {
	case f.Size > maxBuffered && err != nil:
		panic(http.ErrAbortHandler) // no length was declared, so the cut shows
	case f.Size > maxBuffered:
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, "the published release lacks this file", http.StatusNotFound)
	case err != nil:
		http.Error(w, "the published release cannot be read: see the server's messages", http.StatusBadGateway)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(buffer.Bytes()))
	}
}

// ReadObject returns an object of an edition, local or published.
func (s *Server) ReadObject(ctx context.Context, o release.Object) ([]byte, error) {
	content, err := s.openLocal(o.SHA256)
	if err == nil {
		defer content.Close()
		return io.ReadAll(content)
	}
	if _, ok := s.published[o.File().Path]; ok {
		return destination.ReadObject(ctx, s.options.Base.Site, o)
	}
	return nil, err
}
