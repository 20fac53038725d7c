package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/console/protocol"
)

const (
	maxTools     = 16
	maxUngreeted = 32

	// acceptPause follows a failure to accept, such as for want of file descriptors.
	acceptPause = 100 * time.Millisecond
)

// connections limits how many are open. Those that have not sent their hello are counted
// apart, and the oldest makes way for a new one, so that they cannot lock a tool out.
type connections struct {
	mu        sync.Mutex // guards both fields
	ungreeted []net.Conn // oldest first
	tools     []net.Conn
}

func (d *connections) add(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.ungreeted) == maxUngreeted {
		d.ungreeted[0].Close()
		d.ungreeted = slices.Delete(d.ungreeted, 0, 1)
	}
	d.ungreeted = append(d.ungreeted, conn)
}

func (d *connections) admit(conn net.Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.tools) == maxTools {
		return false
	}
	d.forget(conn)
	d.tools = append(d.tools, conn)
	return true
}

func (d *connections) leave(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(conn)
}

func (d *connections) forget(conn net.Conn) {
	same := func(other net.Conn) bool { return other == conn }
	d.ungreeted, d.tools = slices.DeleteFunc(d.ungreeted, same), slices.DeleteFunc(d.tools, same)
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			if !workers.Sleep(s.ctx, acceptPause, nil) {
				return
			}
			continue
		}
		s.conns.add(conn)
		s.running.Go(func() { s.serve(conn) })
	}
}

// greet reads a connection's hello, and admits the tool or says why not.
func (t *tool) greet() error {
	s := t.server
	t.in.expect(s.helloTime)
	_, body, err := t.packets.Next(protocol.BeforeHello)
	if err != nil {
		return err
	}
	var hello protocol.Hello
	if err := protocol.Decode(body, &hello); err != nil {
		return err
	}
	// Digests are compared, so that the time does not tell the token's length either.
	got, want := sha256.Sum256([]byte(hello.Token)), sha256.Sum256([]byte(s.token))
	switch {
	case hello.Version != protocol.Version:
		return protocol.Errorf(protocol.WrongVersion, "the game speaks version %d of the protocol, and the tool version %d: use matching releases", protocol.Version, hello.Version)
	case s.token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
		return protocol.Errorf(protocol.Unauthorized, "the token is wrong or missing")
	case !s.conns.admit(t.conn):
		return protocol.Errorf(protocol.Busy, "the game has %d tools connected already: close one", maxTools)
	}
	return t.send(protocol.Encode(protocol.Welcome{Version: protocol.Version, Name: s.name, PID: os.Getpid()}))
}
