package origin

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/dev/localhost"
)

// A Server serves the game's content on loopback. It is safe for concurrent use.
type Server struct {
	IndexURL string

	dir    string
	http   *http.Server
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex // held during a build
}

// Start returns at once, and builds the first release in the background; requests wait
// for it. The bandwidth is in bytes a second, and zero means no limit. If that build
// fails, failed is called with the cause. The caller must Close the server.
func Start(bandwidth int64, failed func(error)) (*Server, error) {
	dir, err := os.MkdirTemp("", "skypost-release-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	s := &Server{IndexURL: "http://" + listener.Addr().String() + "/live.json", dir: dir, http: &http.Server{
		Handler:           localhost.New(os.DirFS(dir), localhost.Options{Latency: 30 * time.Millisecond, Bandwidth: bandwidth}),
		ReadHeaderTimeout: 10 * time.Second,
	}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.mu.Lock()
	go func() {
		if err := Build(s.ctx, dir, Summer); err != nil && s.ctx.Err() == nil {
			failed(err)
		}
		s.mu.Unlock()
		_ = s.http.Serve(listener) // ends with Close
	}()
	return s, nil
}

// Publish builds a release with a theme, and returns once it is being served.
func (s *Server) Publish(theme Theme) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return Build(s.ctx, s.dir, theme)
}

// Close stops the server and deletes its releases.
func (s *Server) Close() error {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.http.Close(), os.RemoveAll(s.dir))
}
