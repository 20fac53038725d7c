//go:build !js

package transport

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

// A pool is a set of connections.
type pool struct {
	transport http.RoundTripper
	close     func()       // leaves the caller's own transport alone
	lastHeard atomic.Int64 // clock at the last body byte, or zero
}

// defaultTemplate is the transport that is cloned if the game supplies none.
func defaultTemplate() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    128, // all of a download pool's, or HTTP/1 would dial for every file
		IdleConnTimeout:        90 * time.Second,
		TLSHandshakeTimeout:    time.Minute, // for handshakes that outlive their request
		MaxResponseHeaderBytes: 256 << 10,
		ReadBufferSize:         32 << 10,
	}
}

// newPool returns a copy of template whose connections all close with it, or when client ends: net/http
// itself closes only the idle ones, and lets dials run on.
func newPool(client context.Context, template *http.Transport) *pool {
	t := template.Clone()
	if t.TLSClientConfig != nil && slices.Contains(t.TLSClientConfig.NextProtos, "h2") {
		// The clone offers HTTP/2 either way, but would not speak it; and the template's hook for
		// it, if there is one, would put our connections into the template's pool.
		t.ForceAttemptHTTP2, t.TLSNextProto = true, nil
	}
	life, end := context.WithCancel(client)
	if t.DialContext == nil && t.Dial == nil { //nolint:staticcheck // a caller's deprecated dialler must still be used
		t.DialContext = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	}
	t.DialContext = dialWithin(life, t.DialContext, true)
	t.DialTLSContext = dialWithin(life, t.DialTLSContext, false) // net/http must see the *tls.Conn
	context.AfterFunc(life, t.CloseIdleConnections)
	return &pool{transport: t, close: end}
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialWithin makes dials end when life does. With closeConns, their connections end then too.
func dialWithin(life context.Context, dial dialFunc, closeConns bool) dialFunc {
	if dial == nil {
		return nil
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := dial(ctx, network, addr)
		if err != nil || !closeConns {
			return conn, err
		}
		return &pooledConn{conn, context.AfterFunc(life, func() { _ = conn.Close() })}, nil
	}
}

// A pooledConn is closed with its pool.
type pooledConn struct {
	net.Conn
	unhook func() bool
}

func (c *pooledConn) Close() error {
	c.unhook()
	return c.Conn.Close()
}
