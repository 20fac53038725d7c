// Package loadertest is a content host on loopback that misbehaves on request.
//
// An [Origin] serves files like a good static host, with ranges and validators. A test then scripts
// what goes wrong with [Fault] values, holds an answer at an exact byte with a [Gate], takes the
// host down, and checks the log of requests. The package does not need package testing, so demos
// can use it too.
//
// Paths may be given with or without the leading slash, and are not URL-escaped.
package loadertest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// AnyPath stands for every path in [Origin.Script], [Origin.Always] and [Origin.Requests].
const AnyPath = "*"

// An Origin is a running HTTP/1.1 server. It is safe for concurrent use.
type Origin struct {
	addr string

	power  sync.Mutex // orders Up, Down and Close
	server *http.Server
	busy   *sync.WaitGroup // the server's goroutines
	closed bool

	mu       sync.Mutex // guards the fields below, and the entries of log
	files    map[string]file
	fsys     fs.FS
	modified time.Time // of the last Put
	cors     bool
	scripts  map[string][]Fault
	standing map[string]Fault
	healed   chan struct{} // closed and replaced by Heal
	log      []*Request
}

type file struct {
	data     []byte
	etag     string
	modified time.Time
}

func newFile(data []byte, modified time.Time) file {
	sum := sha256.Sum256(data)
	return file{data: data, etag: fmt.Sprintf(`"%x"`, sum[:8]), modified: modified}
}

// NewOrigin starts an origin with no files on a free loopback port. The caller must Close it.
// Like httptest.NewServer, it panics if it cannot listen.
func NewOrigin() *Origin {
	o := &Origin{
		addr:     "127.0.0.1:0",
		files:    map[string]file{},
		modified: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
		scripts:  map[string][]Fault{},
		standing: map[string]Fault{},
		healed:   make(chan struct{}),
	}
	listener, err := net.Listen("tcp", o.addr)
	if err != nil {
		panic("loadertest: " + err.Error())
	}
	o.addr = listener.Addr().String()
	o.start(listener)
	return o
}

// URL returns the address of a path, escaped. URL("") is the root, and ends in a slash.
func (o *Origin) URL(path string) string {
	return (&url.URL{Scheme: "http", Host: o.addr, Path: rooted(path)}).String()
}

func rooted(path string) string { return "/" + strings.TrimPrefix(path, "/") }

// Put adds or replaces a file. It copies data. The ETag follows the content, and Last-Modified
// advances with every call.
func (o *Origin) Put(path string, data []byte) {
	f := newFile(bytes.Clone(data), time.Time{})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.modified = o.modified.Add(time.Second)
	f.modified = o.modified
	o.files[rooted(path)] = f
}

// Remove deletes a file that Put added.
func (o *Origin) Remove(path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.files, rooted(path))
}

// ServeFS serves, from fsys, the paths that Put has not added. A file is read whole on every
// request, so changes show at once. Nil stops it.
func (o *Origin) ServeFS(fsys fs.FS) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fsys = fsys
}

// SetCORS says whether pages of other origins may read the answers and their validators.
// At first they may not.
func (o *Origin) SetCORS(allow bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cors = allow
}

func (o *Origin) lookup(path string) (file, bool) {
	o.mu.Lock()
	f, ok := o.files[path]
	fsys := o.fsys
	o.mu.Unlock()
	if ok || fsys == nil {
		return f, ok
	}
	name := strings.TrimPrefix(path, "/")
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return file{}, false
	}
	data, err := fs.ReadFile(fsys, name)
	return newFile(data, info.ModTime()), err == nil
}

// Down cuts every connection and refuses new ones. Files, faults and the log are kept.
func (o *Origin) Down() {
	o.power.Lock()
	defer o.power.Unlock()
	if o.server != nil {
		_ = o.server.Close()
		o.busy.Wait()
		o.server = nil
	}
}

// Up listens again on the same port. It panics if another program has taken the port for good.
func (o *Origin) Up() {
	o.power.Lock()
	defer o.power.Unlock()
	if o.server != nil || o.closed {
		return
	}
	// The system may have lent the port to an outgoing connection for a moment.
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		listener, err := net.Listen("tcp", o.addr)
		if err == nil {
			o.start(listener)
			return
		}
		if time.Now().After(deadline) {
			panic("loadertest: " + err.Error())
		}
	}
}

// Close stops the origin for good and waits for its goroutines. It may be called more than once.
func (o *Origin) Close() {
	o.power.Lock()
	o.closed = true
	o.power.Unlock()
	o.Down()
}

func (o *Origin) start(listener net.Listener) {
	busy := &sync.WaitGroup{}
	server := &http.Server{
		Handler:  http.HandlerFunc(o.serve),
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				busy.Add(1)
			case http.StateClosed, http.StateHijacked:
				busy.Done()
			}
		},
	}
	o.server, o.busy = server, busy
	busy.Go(func() { _ = server.Serve(listener) })
}

// Script queues faults for path, or for [AnyPath]. Each GET uses up one; the zero Fault lets a
// request through. A path's own script comes first, then AnyPath's, then standing faults.
func (o *Origin) Script(path string, faults ...Fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scripts[rooted(path)] = append(o.scripts[rooted(path)], faults...)
}

// Always sets the standing fault of path, or of [AnyPath], until [Origin.Heal]. A path's own comes
// first, so the zero Fault exempts it from AnyPath's.
func (o *Origin) Always(path string, fault Fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.standing[rooted(path)] = fault
}

// Heal removes all scripted and standing faults, and lets silent answers go on. Gates that hold an
// answer stay shut.
func (o *Origin) Heal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.scripts)
	clear(o.standing)
	close(o.healed)
	o.healed = make(chan struct{})
}

// nextFault needs o.mu.
func (o *Origin) nextFault(r *http.Request) Fault {
	keys := []string{r.URL.Path, rooted(AnyPath)}
	for _, key := range keys {
		if script := o.scripts[key]; len(script) > 0 && r.Method == http.MethodGet {
			o.scripts[key] = script[1:]
			return script[0]
		}
	}
	for _, key := range keys {
		if fault, ok := o.standing[key]; ok {
			return fault
		}
	}
	return Fault{}
}

// A Request is one entry of an origin's log.
type Request struct {
	Method    string
	Path      string // unescaped, with a leading slash
	Query     string
	Range     string // the Range header, or ""
	Header    http.Header
	Status    int   // zero until the answer begins
	BodyBytes int64 // written to the connection so far
}

// Requests returns the requests for path, or for [AnyPath], in order of arrival. Those still being
// answered are included.
func (o *Origin) Requests(path string) []Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	var list []Request
	for _, r := range o.log {
		if path == AnyPath || r.Path == rooted(path) {
			list = append(list, *r)
		}
	}
	return list
}

// BodyBytes returns the sum of [Request.BodyBytes] for path, or for [AnyPath].
func (o *Origin) BodyBytes(path string) int64 {
	var sum int64
	for _, r := range o.Requests(path) {
		sum += r.BodyBytes
	}
	return sum
}

// ClearLog forgets the requests so far.
func (o *Origin) ClearLog() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = nil
}

func (o *Origin) record(r *http.Request) *Request {
	entry := &Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Range: r.Header.Get("Range"), Header: r.Header.Clone()}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = append(o.log, entry)
	return entry
}
