// Package transport turns a URL into one byte stream that survives a bad network.
//
// A [Stream] retries, resumes broken bodies, gives up on silent ones and fails over to mirrors by
// itself. A [Client] shares connections, a bandwidth limit and what it knows of each host among its
// streams. The package knows nothing of indexes or caches, and checks no hashes.
package transport

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const defaultAttempts = 5

var errClosed = fmt.Errorf("transport: %w", fs.ErrClosed)

// A Client opens streams. It is safe for concurrent use.
type Client struct {
	header       map[string][]string
	hooks        hooks
	attempts     int
	stallTimeout time.Duration
	log          *slog.Logger

	routes *routes
	flow   flow
	health monitor

	life context.Context // ends at Close
	end  context.CancelFunc
	work sync.WaitGroup // probes; added to under mu

	mu      sync.Mutex // guards hosts and streams; taken after a host's and its lanes'
	hosts   map[string]*host
	streams map[*Stream]struct{}

	offline                  atomic.Bool
	requests, retries, bytes atomic.Int64
}

// Stats are a client's totals since it was made.
type Stats struct {
	Requests int64 // attempts sent, not counting redirects and probes
	Retries  int64 // those of them that followed a failure
	Bytes    int64 // body bytes received
}

// New checks cfg and returns a client. It does not touch the network.
func New(cfg Config) (*Client, error) {
	if cfg.Attempts < 0 || cfg.StallTimeout < 0 {
		return nil, fmt.Errorf("transport: Attempts (%d) and StallTimeout (%v) must not be negative", cfg.Attempts, cfg.StallTimeout)
	}
	routes, err := newRoutes(cfg.Origin, cfg.Mirrors)
	if err != nil {
		return nil, err
	}
	header, err := cleanHeader(cfg.Header)
	if err != nil {
		return nil, err
	}
	c := &Client{
		header: header, hooks: cfg.hooks(), log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		attempts: cmp.Or(cfg.Attempts, defaultAttempts), stallTimeout: cmp.Or(cfg.StallTimeout, defaultStallTimeout),
		routes: routes, hosts: map[string]*host{}, streams: map[*Stream]struct{}{},
	}
	c.health.client, c.health.origin, c.health.asking = c, cfg.Origin, semaphore.NewWeighted(1)
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Close fails running and later streams with an error that matches [fs.ErrClosed], and closes the
// connections that the client made. It may be called more than once.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.abortStreams(errClosed)
	c.mu.Unlock()
	c.work.Wait()
}

// SetRate limits all streams together, except [Urgent] ones. Zero or less lifts the limit.
// It takes effect at once, also on readers that are waiting.
func (c *Client) SetRate(bytesPerSecond int64) { c.flow.setRate(bytesPerSecond) }

// SetOffline switches the network off or on. While it is off, running and new streams fail with [ErrOffline].
func (c *Client) SetOffline(offline bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offline.Store(offline)
	if offline {
		c.abortStreams(errForcedOffline)
	}
}

// Offline reports the last value given to [Client.SetOffline]. Whether the network works is only
// known by trying it, which is cheap: see [ErrOffline].
func (c *Client) Offline() bool { return c.offline.Load() }

// Stats returns the client's totals. It neither locks nor allocates.
func (c *Client) Stats() Stats {
	return Stats{Requests: c.requests.Load(), Retries: c.retries.Load(), Bytes: c.bytes.Load()}
}

// abortStreams needs c.mu.
func (c *Client) abortStreams(cause error) {
	for s := range c.streams {
		s.cancel(cause)
	}
}

func (c *Client) register(s *Stream) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.life.Err() != nil:
		return errClosed
	case c.offline.Load():
		return errForcedOffline
	}
	c.streams[s] = struct{}{}
	c.health.count(+1)
	return nil
}

func (c *Client) unregister(s *Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.streams[s]; open {
		delete(c.streams, s)
		c.health.count(-1)
	}
}

// spawn runs f on a goroutine that Close waits for, unless the client is closed already.
func (c *Client) spawn(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.work.Go(f)
	}
}
