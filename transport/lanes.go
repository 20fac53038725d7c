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

const (
	// keepWarm is under the idle timeouts of common servers and load balancers, which start at 60 s.
	keepWarm = 25 * time.Second

	// bulkGap allows for the pauses between a prefetch's requests.
	bulkGap = time.Second
)

// lanes are a host's connection pools.
//
// On one HTTP/2 connection an urgent answer queues behind the megabytes that a prefetch has in
// flight. So everything starts on the main lane, which pays for one handshake; when bulk traffic
// appears there, the express lane is connected in the background, and takes Urgent and Normal
// requests for as long as bulk traffic runs.
type lanes struct {
	host     *host
	template *http.Transport // cloned for each pool of ours; nil if the transport cannot be

	mu          sync.Mutex // guards the fields below, and each pool's leases and stalled
	main        *pool
	express     *pool // nil until connected
	pools       map[*pool]struct{}
	multiplexed bool
	bulk        int       // leases of Bulk and Background streams
	lastBulk    time.Time // when one last ended
	warming     bool
	closed      bool
}

// A lease is one attempt's hold on a pool.
type lease struct {
	lanes *lanes
	pool  *pool
	bulk  bool
	conn  atomic.Pointer[net.Conn] // once the request has one
}

func newLanes(h *host) *lanes {
	l := &lanes{host: h, pools: map[*pool]struct{}{}}
	given := h.client.hooks.transport
	if h.root.Scheme == "file" {
		given = fileTransport{}
	} else if given == nil {
		l.template = defaultTemplate()
	} else if t, ok := given.(*http.Transport); ok {
		l.template = t
	}
	l.main = &pool{transport: given}
	if given == nil {
		l.main = l.newPool()
	}
	return l
}

// reportsConnections says whether [body.traced] hears when a request has connected.
func (l *lanes) reportsConnections() bool { return l.template != nil }

// traced returns the context for the requests of b, which notes their connection.
func (b *body) traced() context.Context {
	return httptrace.WithClientTrace(b.ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		if b.lease.conn.Swap(&info.Conn) == nil {
			b.pass.connected()
		}
	}})
}

func (p pass) connected() {
	p.host.reach.CompareAndSwap(int32(untried), int32(reachable))
	p.host.reach.CompareAndSwap(int32(refusing), int32(reachable))
	p.settle(nil)
}

// newPool needs l.mu.
func (l *lanes) newPool() *pool {
	p := newPool(l.template)
	l.pools[p] = struct{}{}
	if l.closed {
		p.close()
	}
	return p
}

func (l *lanes) lease(class Class) *lease {
	l.mu.Lock()
	held := &lease{lanes: l, pool: l.main, bulk: class >= Bulk}
	if held.bulk {
		l.bulk++
	} else if l.express != nil && l.busy() {
		held.pool = l.express
	}
	held.pool.leases++
	l.mu.Unlock()
	l.startWarming()
	return held
}

// busy needs l.mu.
func (l *lanes) busy() bool { return l.bulk > 0 || time.Since(l.lastBulk) < bulkGap }

func (held *lease) release() {
	l := held.lanes
	l.mu.Lock()
	defer l.mu.Unlock()
	if held.bulk {
		l.bulk--
		l.lastBulk = time.Now()
	}
	held.pool.leases--
	l.reap(held.pool)
}

// reap closes a pool that has been replaced and is no longer in use. It needs l.mu.
func (l *lanes) reap(p *pool) {
	if _, ours := l.pools[p]; ours && p.leases == 0 && p != l.main && p != l.express {
		delete(l.pools, p)
		p.close()
	}
}

func (l *lanes) answered(multiplexed bool) {
	l.mu.Lock()
	l.multiplexed = multiplexed
	l.mu.Unlock()
	l.startWarming()
}

func (l *lanes) startWarming() {
	l.mu.Lock()
	start := !l.warming && l.bulk > 0 && l.multiplexed && l.template != nil && l.host.root.Scheme == "https"
	l.warming = l.warming || start
	l.mu.Unlock()
	if start {
		l.host.client.spawn(l.warm)
	}
}

// warm keeps the express lane connected until bulk traffic has stopped.
func (l *lanes) warm() {
	for {
		l.mu.Lock()
		p := l.express
		if !l.busy() || l.host.client.Offline() {
			l.express, l.warming = nil, false
			l.reap(p)
			l.mu.Unlock()
			return
		}
		if p == nil {
			p = l.newPool()
		}
		p.leases++
		l.mu.Unlock()

		err := l.host.ping(p)

		l.mu.Lock()
		if err == nil && !p.stalled {
			l.express = p
		} else if l.express == p {
			l.express = nil
		}
		l.mu.Unlock()
		(&lease{lanes: l, pool: p}).release()
		if sleep(l.host.client.life, keepWarm) != nil {
			return
		}
	}
}

// stalled makes sure that no retry goes out on the same connection, which may be dead without the system knowing.
// An HTTP/1 connection is closed with its request, but an HTTP/2 one would be used again.
func (held *lease) stalled(hostSilent bool) {
	l, conn := held.lanes, held.conn.Load()
	if conn == nil {
		return
	}
	secure, ok := (*conn).(*tls.Conn)
	multiplexed := ok && secure.ConnectionState().NegotiatedProtocol == "h2"
	switch {
	case l.template != nil && (multiplexed || hostSilent):
		l.replace(held.pool, hostSilent) // then the idle connections, and the other lane, are as dead
	case multiplexed && hostSilent:
		_ = secure.NetConn().Close() // the only way to get it out of a transport that we cannot clone
	}
}

// replace sends new requests to new connections. Streams that still work on p carry on.
func (l *lanes) replace(p *pool, bothLanes bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.template == nil || p != l.main && p != l.express {
		return
	}
	if old := l.main; old == p || bothLanes {
		l.main = l.newPool()
		l.host.reach.CompareAndSwap(int32(reachable), int32(untried))
		l.reap(old)
	}
	if old := l.express; old != nil && (old == p || bothLanes) {
		old.stalled, l.express = true, l.newPool()
		l.reap(old)
	}
}

func (l *lanes) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for p := range l.pools {
		p.close()
	}
}
