//go:build !wasm

package console

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/testing/testenv"
)

const token = "0123456789abcdef"

// A rawTool writes whatever bytes a test likes.
type rawTool struct {
	game *game
	net.Conn
}

func (g *game) connect() rawTool {
	conn, err := socket.Dial(g.Context(), g.server.Addr())
	check(g, err)
	check(g, conn.SetDeadline(time.Now().Add(long)))
	g.Cleanup(func() { conn.Close() })
	return rawTool{g, conn}
}

func (r rawTool) send(packets ...[]byte) rawTool {
	_, err := r.Write(slices.Concat(packets...))
	check(r.game, err)
	return r
}

func (r rawTool) greet() rawTool {
	r.send(protocol.Encode(protocol.Hello{Version: protocol.Version, Token: r.game.server.token})).expect(protocol.KindSucceeded)
	return r
}

func (r rawTool) expect(want protocol.Kind) []byte {
	r.game.Helper()
	for {
		kind, body, err := protocol.NewReader(r).Next(protocol.FromGame)
		check(r.game, err)
		if kind == want {
			return body
		}
		if kind != protocol.KindWorking && kind != protocol.KindEvent {
			r.game.Fatalf("got a packet %c %s, want %c", kind, body, want)
		}
	}
}

func (r rawTool) failure() *protocol.Error {
	r.game.Helper()
	e := new(protocol.Error)
	check(r.game, protocol.Decode(r.expect(protocol.KindFailed), e))
	return e
}

// refused expects an error, and then the connection's end.
func (r rawTool) refused(code protocol.Code) {
	r.game.Helper()
	wantFailure(r.game, r.failure(), code, "")
	r.closed()
}

func (r rawTool) closed() {
	r.game.Helper()
	if n, err := r.Read(make([]byte, 1)); n > 0 || os.IsTimeout(err) {
		r.game.Fatalf("the connection is still open: %d bytes, %v", n, err)
	}
}

func (r rawTool) startPush(total int64) rawTool {
	r.send(protocol.Encode(protocol.Command{Name: "push", Args: []string{"forest/tree"}, Total: &total})).expect(protocol.KindNeedsData)
	return r
}

func command(body string) []byte { return protocol.Packet(protocol.KindCommand, []byte(body)) }
func data(size int) []byte       { return protocol.Packet(protocol.KindData, make([]byte, size)) }

func TestABadPacketGetsAnErrorAndAClosedConnection(t *testing.T) {
	for name, config := range map[string]Config{"local": {}, "TCP": {TCP: "127.0.0.1:0", Token: token}} {
		t.Run(name, func(t *testing.T) {
			g := newGame(t, config)
			g.connect().send([]byte("GET / HTTP/1.1\r\n\r\n")).refused(protocol.Malformed)
			g.connect().send(command(`{"name":"offline"}`)).refused(protocol.Malformed)
			g.connect().send([]byte("H\x00\x00\x04\x01")).refused(protocol.Oversized)
			g.connect().send(protocol.Encode(protocol.Hello{Version: 2})).refused(protocol.WrongVersion)

			for _, packet := range [][]byte{
				[]byte("?\x00\x00\x00\x00"), command(`{"name":`), command(`{}`), command(`{"name":"list","args":[1]}`),
				command(`{"name":"push","total":-1}`), data(0), data(1), protocol.Encode(protocol.Hello{Version: 1}),
				slices.Concat(command(`{"name":"events"}`), command(`{"name":"offline"}`)),
			} {
				g.connect().greet().send(packet).refused(protocol.Malformed)
			}
			g.connect().greet().send([]byte("C\xff\xff\xff\xff")).refused(protocol.Oversized)
			g.connect().greet().startPush(1 << 20).send(data(protocol.DataSize + 1)).refused(protocol.Oversized)
			g.connect().greet().startPush(1 << 20).send(data(10)).refused(protocol.Malformed)
			g.connect().greet().startPush(5).send(data(6)).refused(protocol.Malformed)

			g.until("their places are free", func() bool { return g.tools() < maxTools })
			equal(t, string(g.dial().pull("pull forest/tree")), "oak")
		})
	}
}

func TestTCPWantsTheToken(t *testing.T) {
	g := newGame(t, Config{TCP: "127.0.0.1:0", Token: token})
	for _, wrong := range []string{"", token[:15], token + "0", "0123456789abcdeF"} {
		hello := protocol.Encode(protocol.Hello{Version: protocol.Version, Token: wrong})
		g.connect().send(hello, command(`{"name":"offline"}`)).refused(protocol.Unauthorized)
	}
	equal(t, result[protocol.Status](g.dial(), "status").Stats.Offline, false)
}

func TestAConnectionWithNoHelloIsDropped(t *testing.T) {
	g := newGame(t, Config{}, func(s *Server) { s.helloTime = 50 * time.Millisecond })
	g.connect().refused(protocol.Stalled)
	g.connect().send([]byte("H\x00\x00")).refused(protocol.Stalled)
}

func TestAToolThatStallsIsDroppedButAnIdleOneIsNot(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	flood := closeSignal{closed: make(chan struct{})}
	g := newGame(t, Config{Commands: map[string]Factory{"flood": background(func(context.Context) Answer { return HasData(flood, 1<<50) })}},
		func(s *Server) { s.stallTime = time.Second })
	idle := g.dial()
	inPacket := g.connect().greet().send(command(`{"name":"status"}`)[:9])
	inPayload := g.connect().greet().startPush(1 << 20)
	g.connect().greet().send(command(`{"name":"flood"}`)) // and never reads

	equal(t, string(idle.pull("pull forest/tree")), "oak")
	inPacket.refused(protocol.Stalled)
	inPayload.refused(protocol.Stalled)
	<-flood.closed
	g.until("only the idle tool is left", func() bool { return g.tools() == 1 })
	equal(t, idle.run("list overrides"), `{"rows":[]}`)
}

func TestAToolThatDiesInAPushChangesNothing(t *testing.T) {
	g := newGame(t, Config{})
	check(t, g.connect().greet().startPush(1<<20).send(data(protocol.DataSize)).Close())
	g.until("it has gone", func() bool { return g.tools() == 0 })
	status := result[protocol.Status](g.dial(), "status")
	equal(t, []int64{int64(len(status.Overrides)), status.Cache.Bytes, status.Cache.PartialBytes}, []int64{0, 0, 0})
}

func TestConnectionsAreBounded(t *testing.T) {
	g := newGame(t, Config{}, func(s *Server) { s.helloTime = 2 * long })
	oldest := g.connect()
	for range maxUngreeted {
		g.connect()
	}
	oldest.closed()

	var last client
	for range maxTools {
		last = g.dial()
	}
	_, err := ctl.Dial(t.Context(), g.server.Addr(), ctl.Options{Patience: long})
	wantFailure(t, err, protocol.Busy, "close one")
	check(t, last.Close())
	g.until("its place is free", func() bool { return g.tools() < maxTools })
	g.dial().run("status")
}

func TestAGameIsFoundUntilItCloses(t *testing.T) {
	g := newGame(t, Config{Name: "quest"})
	found := func() bool {
		games, err := ctl.Discover(t.Context())
		check(t, err)
		return slices.Contains(games, ctl.Game{Name: "quest", PID: os.Getpid(), Address: g.server.Addr()})
	}
	equal(t, found(), true)
	check(t, g.server.Close())
	equal(t, found(), false)
}

// FuzzPackets feeds a greeted connection any bytes. The game must answer only in whole
// packets, never with a panic, and let the connection go.
func FuzzPackets(f *testing.F) {
	f.Add(command(`{"name":"list","args":["concepts","f","--limit","1"]}`))
	f.Add(command(`{"name":"profile","args":["language=de"]}`))
	f.Add(command(`{"name":"watch","args":["download","forest/tree"]}`))
	f.Add(slices.Concat(command(`{"name":"push","args":["forest/tree"],"total":3}`), data(3)))
	f.Add(slices.Concat(command(`{"name":"events"}`), protocol.Packet(protocol.KindCancel, nil)))
	f.Add([]byte("D\xff\xff\xff\xff"))
	g := newGame(f, Config{})
	f.Fuzz(func(t *testing.T, input []byte) {
		conn := &scriptedConn{in: bytes.NewReader(slices.Concat(protocol.Encode(protocol.Hello{Version: protocol.Version}), input))}
		g.server.serve(conn)
		for packets := protocol.NewReader(&conn.out); ; {
			kind, body, err := packets.Next(protocol.FromGame)
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			if e := new(protocol.Error); kind == protocol.KindFailed && (protocol.Decode(body, e) != nil || e.Code == protocol.Panicked) {
				t.Fatalf("%s", body)
			}
		}
		equal(t, g.tools(), 0)
	})
}

// A scriptedConn reads fixed bytes, and keeps all that is written to it.
type scriptedConn struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (c *scriptedConn) Read(p []byte) (int, error)     { return c.in.Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error)    { return c.out.Write(p) }
func (*scriptedConn) Close() error                     { return nil }
func (*scriptedConn) RemoteAddr() net.Addr             { return nil }
func (*scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedConn) SetWriteDeadline(time.Time) error { return nil }
