package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
)

const (
	maxTools     = 16
	maxStrangers = 32

	// acceptPause follows a failure to accept, such as for want of file descriptors.
	acceptPause = 100 * time.Millisecond
)

// A door counts connections. Strangers, which have not been admitted, are counted apart and
// make way for newer ones, so that idle connections cannot lock a tool out.
type door struct {
	mu        sync.Mutex
	strangers []net.Conn // oldest first
	tools     map[net.Conn]struct{}
}

func (d *door) knock(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.strangers) == maxStrangers {
		d.strangers[0].Close()
		d.strangers = slices.Delete(d.strangers, 0, 1)
	}
	d.strangers = append(d.strangers, conn)
}

func (d *door) admit(conn net.Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.tools) == maxTools {
		return false
	}
	if d.tools == nil {
		d.tools = map[net.Conn]struct{}{}
	}
	d.forget(conn)
	d.tools[conn] = struct{}{}
	return true
}

func (d *door) leave(conn net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(conn)
}

func (d *door) forget(conn net.Conn) {
	d.strangers = slices.DeleteFunc(d.strangers, func(other net.Conn) bool { return other == conn })
	delete(d.tools, conn)
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(acceptPause):
				continue
			}
		}
		s.door.knock(conn)
		s.running.Go(func() { s.serve(conn) })
	}
}

// greet reads a connection's hello, and admits the tool or says why not.
func (t *tool) greet() error {
	s := t.server
	t.in.expect(s.helloTime)
	_, body, err := t.packets.Next(protocol.FromStranger)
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
	case !s.door.admit(t.conn):
		return protocol.Errorf(protocol.Busy, "the game has %d tools connected already: close one", maxTools)
	}
	return t.send(protocol.Encode(protocol.Welcome{Version: protocol.Version, Name: s.name, PID: os.Getpid()}))
}
