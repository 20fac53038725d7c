package console

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
)

// lingerTime is how long a refused tool has to read its error. Closing with its bytes
// unread would reset the connection, and could take the error along.
const lingerTime = time.Second

// A tool is one connection. One goroutine reads it throughout, and so notices a cancel or
// a hang-up while another runs the command.
type tool struct {
	server  *Server
	conn    net.Conn
	in      pacedReader
	packets *protocol.Reader
	ctx     context.Context
	held    handles // used only by the running command

	writing sync.Mutex // held while a packet is written, and guards ended
	ended   bool       // no packet may follow

	mu      sync.Mutex // guards the fields below
	running *call      // nil once its last answer is on its way
	upload  *upload    // stays after its command's end, for the packets that were under way
}

func (s *Server) serve(conn net.Conn) {
	defer s.conns.leave(conn)
	defer conn.Close()
	stop := context.AfterFunc(s.ctx, func() { conn.Close() })
	defer stop()

	ctx, cancel := context.WithCancel(s.ctx)
	t := &tool{server: s, conn: conn, in: pacedReader{conn: conn}, ctx: ctx}
	t.packets = protocol.NewReader(&t.in)
	calls := make(chan *call, 1)
	var worker sync.WaitGroup
	defer worker.Wait()
	defer close(calls)
	defer cancel()

	err := t.greet()
	if err == nil {
		worker.Go(func() {
			for c := range calls {
				c.serve()
			}
		})
		err = t.listen(calls)
	}
	if os.IsTimeout(err) {
		err = protocol.Errorf(protocol.Stalled, "a packet did not arrive in time")
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		t.refuse(refusal)
		cancel()
		_ = conn.SetReadDeadline(time.Now().Add(lingerTime)) // if this fails, so does the read
		_, _ = io.Copy(io.Discard, conn)                     // any end will do
	}
	conn.Close()
}

// listen reads packets until the connection ends, or must.
func (t *tool) listen(calls chan<- *call) error {
	for {
		t.in.idle(t.server.stallTime)
		kind, body, err := t.packets.Next(protocol.FromTool)
		if err != nil {
			return err
		}
		t.mu.Lock()
		running, upload := t.running, t.upload
		t.mu.Unlock()
		switch kind {
		case protocol.KindCommand:
			if running != nil {
				return protocol.Errorf(protocol.Malformed, "a command came before %q was answered", running.Name)
			}
			c, err := t.newCall(body)
			if err != nil {
				return err
			}
			calls <- c
		case protocol.KindCancel:
			if running != nil {
				running.cancel()
			}
		case protocol.KindData:
			if err := upload.take(body); err != nil {
				return err
			}
		}
	}
}

// send writes a packet. A tool that does not take it in time loses its connection.
func (t *tool) send(packet []byte) error { return t.write(packet, false) }

// refuse sends the connection's last packet.
func (t *tool) refuse(e *protocol.Error) {
	t.server.log.Warn("the console closed a connection", "from", t.conn.RemoteAddr(), "error", e)
	_ = t.write(protocol.Encode(e), true) // the tool may have gone
	if half, ok := t.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // Close follows
	}
}

func (t *tool) write(packet []byte, last bool) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.ended || t.server.ctx.Err() != nil {
		return net.ErrClosed
	}
	_ = t.conn.SetWriteDeadline(time.Now().Add(t.server.stallTime)) // if this fails, so does the write
	_, err := t.conn.Write(packet)
	t.ended = last || err != nil
	if err != nil {
		t.conn.Close()
	}
	return err
}

// A pacedReader lets a tool be silent between packets, but not within one.
type pacedReader struct {
	conn    net.Conn
	waiting time.Duration // the time that the next packet gets, from its first byte
}

// expect gives the next packet that long from now.
func (r *pacedReader) expect(d time.Duration) {
	r.waiting = 0
	_ = r.conn.SetReadDeadline(time.Now().Add(d)) // if this fails, so does the read
}

// idle gives the next packet that long from whenever it starts.
func (r *pacedReader) idle(d time.Duration) {
	r.waiting = d
	_ = r.conn.SetReadDeadline(time.Time{}) // as above
}

func (r *pacedReader) Read(p []byte) (int, error) {
	n, err := r.conn.Read(p)
	if n > 0 && r.waiting > 0 {
		r.expect(r.waiting)
	}
	return n, err
}
