// Package inspector is the page of satchel dev: what the source folder holds, what is
// wrong with it, and what a running game is loading.
package inspector

import (
	"cmp"
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"
	"sync"

	"github.com/satchel/satchel/internal/dev/devserver"
)

//go:embed page
var page embed.FS

// policy lets the page use its own files and nothing else. Trusted Types make the
// browser refuse any attempt to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not come from the system, since Windows may call a script plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// Options configures the inspector.
type Options struct {
	Server *devserver.Server
	Title  string // names the source folder

	// Game, if set, is the console to use in place of those found on this machine.
	// Token is what one at a TCP address needs.
	Game, Token string
}

type inspector struct {
	Options
	thumbnails *thumbnails

	mu     sync.Mutex // guards the fields below
	search *searchIndex
}

// New returns a handler for the inspector, which leaves other paths to the server.
func New(o Options) http.Handler {
	in := &inspector{Options: o, thumbnails: newThumbnails()}
	api := http.NewServeMux()
	api.HandleFunc("GET /api/summary", in.serveSummary)
	api.HandleFunc("GET /api/concepts", in.serveConcepts)
	api.HandleFunc("GET /api/concept", in.serveConcept)
	api.HandleFunc("GET /api/thumbnail", in.serveThumbnail)
	api.HandleFunc("GET /api/games", in.serveGames)
	api.HandleFunc("GET /api/game", in.streamGame)
	api.HandleFunc("GET /api/play-through", in.servePlayThrough)
	api.HandleFunc("POST /api/game", in.switchGame)

	mux := http.NewServeMux()
	mux.Handle("/", o.Server)
	mux.Handle("GET /{$}", local(http.HandlerFunc(servePage)))
	mux.Handle("GET /page/{file}", local(http.HandlerFunc(servePage)))
	mux.Handle("/api/", local(sameOrigin(api)))
	return mux
}

// local refuses a host name that someone else's DNS could point at this machine.
func local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		if !devserver.IsLoopback(devserver.Hostname(r.Host)) {
			http.Error(w, "the inspector answers only as localhost or a loopback address", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// sameOrigin refuses other pages, those on other ports of this machine included.
func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
		switch {
		case site != "" && site != "same-origin" && site != "none", origin != "" && origin != "http://"+r.Host:
			http.Error(w, "only the inspector's own page may use this", http.StatusForbidden)
		case r.Method == http.MethodPost && r.Header.Get("Content-Type") != "application/json": // no form can send that
			http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func servePage(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	data, err := fs.ReadFile(page, "page/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	_, _ = w.Write(data) // the page may close at any time
}

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the page may close at any time
}
