// Package shaper is a loopback TCP proxy that behaves like a long link of limited bandwidth, for
// benchmarks.
//
// It models a round-trip delay, which the TCP handshake also pays; a bandwidth in each direction
// that busy connections share equally; and a queue of one bandwidth-delay product per connection,
// beyond which the sender is held back.
//
// It does not model slow start, congestion control, loss, reordering, jitter, DNS, or the bytes of
// TCP and IP headers. So a new connection is at full speed at once, which flatters clients that
// open many, and connections do not lengthen each other's queues as they would in a router with one
// buffer. A client's connect call returns at once: the handshake's delay falls on its first bytes.
// The sender's own socket buffer adds to the queue, and is not under the proxy's control.
package shaper

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link describes the path between clients and the server. The zero value adds nothing.
type Link struct {
	RTT           time.Duration
	BitsPerSecond int64 // in each direction; zero means no limit
}

// Stats are a proxy's totals.
type Stats struct {
	Connections int64
	Down, Up    int64 // bytes delivered to clients, and to the server
}

// A Proxy forwards connections to one server. It is safe for concurrent use.
type Proxy struct {
	Addr string // where clients connect

	link        Link
	target      string
	down, up    wire
	connections atomic.Int64
	stop        context.CancelFunc
	work        sync.WaitGroup
}

// socketBuffer keeps the kernel from hiding megabytes of queue, yet holds two loopback segments.
const socketBuffer = 128 << 10

// Start listens on a free loopback port and forwards to target, a host and port.
// The caller must Close the proxy.
func Start(target string, link Link) (*Proxy, error) {
	if link.RTT < 0 || link.BitsPerSecond < 0 {
		return nil, fmt.Errorf("shaper: the link %+v has a negative value", link)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{Addr: listener.Addr().String(), link: link, target: target, down: wire{link: link}, up: wire{link: link}}
	p.stop = func() {
		cancel()
		_ = listener.Close()
	}
	p.work.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connections.Add(1)
			p.work.Go(func() { p.forward(ctx, client.(*net.TCPConn)) })
		}
	})
	return p, nil
}

// Stats returns the totals so far.
func (p *Proxy) Stats() Stats {
	return Stats{Connections: p.connections.Load(), Down: p.down.delivered.Load(), Up: p.up.delivered.Load()}
}

// Close cuts every connection and waits for the proxy's goroutines. It may be called more than once.
func (p *Proxy) Close() {
	p.stop()
	p.work.Wait()
}

func (p *Proxy) forward(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	accepted := time.Now()
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()
	_ = server.SetReadBuffer(socketBuffer)

	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})
	// The client may speak once it has the SYN-ACK, and the server once it has the ACK.
	var directions sync.WaitGroup
	directions.Go(func() { p.up.carry(ctx, cut, client, server, accepted.Add(p.link.RTT)) })
	p.down.carry(ctx, cut, server, client, accepted.Add(p.link.RTT*3/2))
	directions.Wait()
}
