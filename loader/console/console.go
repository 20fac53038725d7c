// Package console lets tools talk to a running game: satchel ctl, the inspector of
// satchel dev, or a client of your own. They can ask what was loaded and why, push a file
// in a concept's place, switch the profile, and run commands that the game adds.
//
//	server, err := console.Listen(l, console.Config{})
//	...
//	defer server.Close()
//
// The console works on goroutines of its own, and enters [loader.Loader.Update] only for
// commands made with [InUpdate] and to read registered objects. A game that does not
// import the package has none of it. Whoever connects can replace any asset, so leave it
// out of the builds that players get, or behind a flag.
package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/loader"
)

// Config configures a console. With the zero value, the same user's tools on the same
// machine can run the built-in commands.
type Config struct {
	// Name is what tools call the game. Empty means the program's name.
	Name string

	// Commands are the game's own, by name. A name is one word, and not a built-in command's.
	Commands map[string]Factory

	// TCP, such as ":7878", is an address to listen on, for tools on another machine. It
	// needs a Token, and is not encrypted. Empty means a Unix socket, or on Windows a named
	// pipe, that only the same user can open.
	TCP string

	// Token is the secret that tools must give over TCP: 16 to 128 bytes, such as those of
	// [crypto/rand.Text]. Without TCP it is not used.
	Token string

	// Logger is told of refused connections and of panics. Nil means silence.
	Logger *slog.Logger
}

const (
	minToken, maxToken = 16, 128

	// closeTimeout bounds the wait for a command that ignores its context.
	closeTimeout = 2 * time.Second
)

// A Server is a console that listens. It is safe for concurrent use.
type Server struct {
	name     string
	token    string // empty on a local address
	log      *slog.Logger
	loader   *loader.Loader
	probe    probe.Probe
	commands map[string]entry
	listener net.Listener

	// How long a tool has for its hello, and for any later packet in either direction.
	helloTime, stallTime time.Duration

	conns   connections
	updates updates
	events  eventLog
	play    playThrough
	objects objects
	loads   loads
	editing sync.Mutex // held from reading the profile to setting it

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	stop    func() error
	stopped chan struct{}
}

// Listen starts a console for a loader. It ends with [Server.Close], or when the loader
// closes. In a browser the error matches [errors.ErrUnsupported].
func Listen(l *loader.Loader, c Config) (*Server, error) {
	s, err := newServer(l, c)
	if err != nil {
		return nil, fmt.Errorf("start the console: %w", err)
	}
	s.start()
	return s, nil
}

func newServer(l *loader.Loader, c Config) (_ *Server, err error) {
	switch {
	case runtime.GOARCH == "wasm":
		return nil, fmt.Errorf("a browser cannot listen: %w", errors.ErrUnsupported)
	case l == nil:
		return nil, errors.New("the loader is nil")
	case c.TCP != "" && (len(c.Token) < minToken || len(c.Token) > maxToken):
		return nil, fmt.Errorf("TCP needs a Token of %d to %d bytes, such as one from rand.Text", minToken, maxToken)
	}
	s := &Server{
		name: cmp.Or(c.Name, programName()), log: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		loader: l, probe: probe.Of(l), helloTime: 5 * time.Second, stallTime: 30 * time.Second,
		events: eventLog{fallbacks: map[string]probe.Event{}}, play: playThrough{uses: map[string]use{}},
		stopped: make(chan struct{}),
	}
	select {
	case <-s.probe.Closed():
		return nil, loader.ErrClosed
	default:
	}
	if s.commands, err = commandTable(c.Commands); err != nil {
		return nil, err
	}
	if c.TCP != "" {
		s.token = c.Token
		s.listener, err = net.Listen("tcp", c.TCP)
	} else {
		s.listener, err = socket.Listen()
	}
	return s, err
}

func programName() string {
	if len(os.Args) == 0 {
		return "game"
	}
	return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
}

func (s *Server) start() {
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.updates.post = s.probe.Post
	s.loads.scope = s.loader.NewScope(loader.Follow)
	unobserve := s.probe.Observe(func(e probe.Event) {
		if e.Concept != "" { // a job is no request
			s.events.add(e)
			s.play.add(e)
		}
	})
	for _, h := range s.probe.Handles() {
		s.play.note(h.Concept, use{})
	}
	s.stop = sync.OnceValue(func() error {
		s.cancel()
		unobserve()
		s.loads.scope.Close()
		return s.listener.Close()
	})
	s.running.Go(s.accept)
	go func() {
		select {
		case <-s.probe.Closed():
		case <-s.ctx.Done():
		}
		_ = s.stop() // Close returns the error
		s.running.Wait()
		close(s.stopped)
	}()
}

// Addr returns what satchel ctl --game takes to reach this console: the path of the
// socket or pipe, or HOST:PORT.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close disconnects every tool, cancels their commands, and releases what they loaded.
// What they changed in the loader stays. It waits up to 2 seconds for a command that
// ignores its context, and may be called more than once.
func (s *Server) Close() error {
	err := s.stop()
	select {
	case <-s.stopped:
	case <-time.After(closeTimeout):
	}
	if err != nil {
		return fmt.Errorf("close the console: %w", err)
	}
	return nil
}
