package transport

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// reach is what is known of the way to a host.
type reach int32

const (
	untried   reach = iota // one request connects first, so that the rest can share HTTP/2 or its failure
	reachable              // requests go ahead
	refusing               // dialling fails: as untried, but with no second chances
	silent                 // nothing came for a whole stall timeout: only probes are sent
)

// A host is one scheme, name and port. Whenever it cannot be reached, the next request
// finds out whether that still holds, and concurrent ones share the result.
type host struct {
	client    *Client
	root      *url.URL
	lanes     *lanes
	outage    outage
	noRanges  fact[bool]
	reach     atomic.Int32
	lastHeard atomic.Int64 // by clock
	lastAsked atomic.Int64

	mu    sync.Mutex // guards scout and probe
	scout *trial     // the request that is connecting for all
	probe *trial     // the newest probe, while it is unanswered
}

type trial struct {
	started time.Time
	done    chan struct{}
	err     error // set before done is closed
}

func newTrial() *trial { return &trial{started: time.Now(), done: make(chan struct{})} }

func (c *Client) host(u *url.URL) *host {
	key := site(u)
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hosts[key]
	if h == nil {
		h = &host{client: c, root: &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"}}
		h.lastHeard.Store(clock() - int64(c.stallTimeout))
		h.lanes = newLanes(h)
		c.hosts[key] = h
	}
	return h
}

// A pass lets one request go to a host.
type pass struct {
	host    *host
	scout   *trial // set if others wait for this request to connect
	wasDown bool
}

// admit waits until a request may be sent, or returns why the host is unreachable.
func (h *host) admit(ctx context.Context) (pass, error) {
	arrived := time.Now()
	lastAsked := h.lastAsked.Swap(clock())
	if clock()-max(lastAsked, h.lastHeard.Load()) > int64(stateLasts) {
		h.reach.CompareAndSwap(int32(reachable), int32(untried))
	}
	for {
		state := reach(h.reach.Load())
		p := pass{host: h, wasDown: state >= refusing}
		if state == silent {
			if err := h.awaitProbe(ctx); err != nil {
				return p, err
			}
			continue
		}
		if state == reachable || !h.lanes.reportsConnections() {
			return p, nil
		}
		h.mu.Lock()
		scout := h.scout
		if scout == nil {
			h.scout = newTrial()
			p.scout = h.scout
		}
		h.mu.Unlock()
		if scout == nil {
			return p, nil
		}
		select {
		case <-scout.done:
		case <-ctx.Done():
			return p, context.Cause(ctx)
		}
		// A dial that began before this request did may predate the host's return.
		if scout.err != nil && !scout.started.Before(arrived) {
			return p, scout.err
		}
	}
}

// settle releases the requests that wait for this one. Only the first call counts.
func (p pass) settle(err error) {
	if p.scout == nil {
		return
	}
	p.host.mu.Lock()
	defer p.host.mu.Unlock()
	if p.host.scout == p.scout {
		p.host.scout = nil
		p.scout.err = err
		close(p.scout.done)
	}
}

func (h *host) heard() {
	h.lastHeard.Store(clock())
	h.reach.Store(int32(reachable))
}

func (h *host) lost()          { h.reach.Store(int32(silent)) }
func (h *host) isSilent() bool { return reach(h.reach.Load()) == silent }

// dialFailed treats a slow failure, such as a resolver's timeout, as silence: it is too dear to
// repeat for every request.
func (h *host) dialFailed(err error, took time.Duration) {
	if timeout, ok := errors.AsType[net.Error](err); took > probeGrace || ok && timeout.Timeout() {
		h.lost()
	} else {
		h.reach.Store(int32(refusing))
	}
}

// quiet reports whether the whole host has been silent for a stall timeout, rather than one answer.
func (h *host) quiet() bool { return clock()-h.lastHeard.Load() >= int64(h.client.stallTimeout) }

// awaitProbe returns nil if a silent host answers again. The probe outlives the wait, so that a
// black hole costs its timeout in the background and not in every request.
func (h *host) awaitProbe(ctx context.Context) error {
	h.mu.Lock()
	probe := h.probe
	if probe == nil || time.Since(probe.started) > probeLasts {
		probe = newTrial()
		h.probe = probe
		h.client.spawn(func() { h.runProbe(probe) })
	}
	h.mu.Unlock()
	select {
	case <-probe.done:
		return probe.err
	case <-time.After(probeGrace - time.Since(probe.started)):
		if h.isSilent() {
			return errStalled
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (h *host) runProbe(probe *trial) {
	err := h.ping(h.lanes.poolFor(Normal))
	if err != nil && h.isSilent() {
		h.dialFailed(err, time.Since(probe.started))
		if h.isSilent() {
			probe.err = errStalled
		}
	}
	h.mu.Lock()
	if h.probe == probe {
		h.probe = nil
	}
	h.mu.Unlock()
	close(probe.done)
}

// ping sends HEAD / with no credentials. Any status will do.
func (h *host) ping(p *pool) error {
	ctx, cancel := context.WithTimeout(h.client.life, max(h.client.stallTimeout, probeGrace))
	defer cancel()
	req := (&http.Request{Method: http.MethodHead, URL: h.root, Header: http.Header{}}).WithContext(ctx)
	resp, err := p.transport.RoundTrip(req)
	if err != nil && ctx.Err() != nil {
		h.lanes.replace(p, false)
		return ctx.Err()
	} else if err != nil {
		return err
	}
	h.heard()
	return resp.Body.Close()
}
