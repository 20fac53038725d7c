package transport

import (
	"context"
	"sync/atomic"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// A browser manages connections itself, so a host has one pool, and its lanes have nothing to do.
type (
	lanes      struct{ pool *pool }
	connection struct{}
	pool       struct {
		transport http.RoundTripper
		lastHeard atomic.Int64 // clock at the last body byte, or zero
	}
)

func newLanes(h *host) *lanes {
	transport := h.client.hooks.transport
	if h.root.Scheme == "file" {
		transport = fileTransport{}
	} else if transport == nil {
		transport = fetchTransport{}
	}
	return &lanes{&pool{transport: transport}}
}

func (l *lanes) poolFor(Class) *pool               { return l.pool }
func (*lanes) reportsConnections() bool            { return false }
func (*lanes) replace(*pool, bool)                 {}
func (*lanes) stalled(*body, bool)                 {}
func (b *body) traced(*connection) context.Context { return b.ctx }
