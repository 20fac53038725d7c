//go:build !js

package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// keepWarm is under the idle timeouts of common servers and load balancers, which start at 60 s.
const keepWarm = 25 * time.Second

// lanes are a host's connection pools.
//
// On one HTTP/2 connection an urgent answer queues behind the megabytes that a prefetch has in
// flight. So everything starts on the main lane, which pays for one handshake; when bulk traffic
// appears there, the express lane is connected in the background, and takes Urgent and Normal
// requests for as long as bulk traffic runs.
type lanes struct {
	host     *host
	template *http.Transport // cloned for each pool of ours; nil if the transport cannot be

	mu            sync.Mutex // guards the fields below
	main, express *pool
	warming       bool
	ready         bool // express is connected
}

func newLanes(h *host) *lanes {
	l, given := &lanes{host: h}, h.client.hooks.transport
	switch {
	case h.root.Scheme == "file":
		given = fileTransport{}
	case given == nil:
		l.template = defaultTemplate()
	default:
		l.template, _ = given.(*http.Transport)
	}
	if l.main = (&pool{transport: given, close: func() {}}); given == nil {
		l.main = newPool(h.client.life, l.template)
	}
	return l
}

// reportsConnections says whether [body.traced] hears when a request has connected.
func (l *lanes) reportsConnections() bool { return l.template != nil }

// carriesBulk reports whether a prefetch is running, allowing for the gaps between its requests.
func (f *flow) carriesBulk() bool {
	bulk, background := f.demand(Bulk), f.demand(Background)
	return bulk.open.Load()+background.open.Load() > 0 || bulk.isRecent() || background.isRecent()
}

// A connection is the one that a request has got, once it has one.
type connection = atomic.Pointer[net.Conn]

// traced returns the context for the requests of b, which notes their connection.
func (b *body) traced(conn *connection) context.Context {
	return httptrace.WithClientTrace(b.ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if conn.Swap(&info.Conn) == nil {
			b.host.reach.CompareAndSwap(int32(untried), int32(reachable))
			b.host.reach.CompareAndSwap(int32(refusing), int32(reachable))
			b.pass.settle(nil)
		}
	}})
}

// poolFor returns the pool for a request. One for bulk traffic has the express lane connected, if that helps.
func (l *lanes) poolFor(class Class) *pool {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.host.client
	if class >= Bulk && !l.warming && c.health.Multiplexed() && l.template != nil && l.host.root.Scheme == "https" {
		if l.warming = true; l.express == nil {
			l.express = newPool(c.life, l.template)
		}
		c.spawn(l.warm)
	}
	if class < Bulk && l.ready && c.flow.carriesBulk() {
		return l.express
	}
	return l.main
}

// warm keeps the express lane connected until bulk traffic has stopped.
func (l *lanes) warm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := l.host.client; c.flow.carriesBulk() && !c.Offline() && c.life.Err() == nil; {
		p := l.express
		l.mu.Unlock()
		err := l.host.ping(p)
		l.mu.Lock()
		l.ready = err == nil
		l.mu.Unlock()
		_ = sleep(c.life, keepWarm) // the loop's condition sees its end
		l.mu.Lock()
	}
	l.warming, l.ready = false, false
}

// stalled makes sure that no retry goes out on a connection that may be dead without the system knowing.
// An HTTP/1 connection is closed with its request, but an HTTP/2 one would be used again.
func (l *lanes) stalled(b *body, hostSilent bool) {
	conn := b.conn.Load()
	if conn == nil {
		return
	}
	secure, ok := (*conn).(*tls.Conn)
	dead := ok && secure.ConnectionState().NegotiatedProtocol == "h2" && !b.queued()
	switch {
	case l.template != nil && (dead || hostSilent):
		l.replace(b.pool, hostSilent) // then the idle connections, and the other lane, are as dead
	case dead && hostSilent:
		_ = secure.NetConn().Close() // the only way to get it out of a transport that we cannot clone
	}
}

// replace closes the connections of a pool that is still in use, and sends requests to new ones.
func (l *lanes) replace(p *pool, bothLanes bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.template == nil || p != l.main && p != l.express {
		return
	}
	if p == l.main || bothLanes {
		l.host.reach.CompareAndSwap(int32(reachable), int32(untried))
	}
	for _, lane := range []**pool{&l.main, &l.express} {
		if *lane == p || *lane != nil && bothLanes {
			(*lane).close()
			*lane = newPool(l.host.client.life, l.template)
		}
	}
}
