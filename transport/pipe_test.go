package transport_test

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// A pipeServer is a real HTTP server whose connections are in memory, so that it can run on
// synctest's clock.
type pipeServer struct {
	*httptest.Server
	connections atomic.Int32
}

// servePipes speaks HTTP/2 over TLS, or plain HTTP/1.1. Only the server's Client reaches it.
func servePipes(t *testing.T, h2 bool, handler http.HandlerFunc) *pipeServer {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	s := &pipeServer{Server: &httptest.Server{
		Listener: listener, EnableHTTP2: h2,
		Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)},
		TLS:    &tls.Config{SessionTicketsDisabled: true}, // a pipe has no buffer to hold them
	}}
	if h2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	s.Client().Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case listener.conns <- numberedConn{far, int(s.connections.Add(1))}:
			return near, nil
		case <-listener.closed:
			return nil, net.ErrClosed
		}
	}
	return s
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

// A numberedConn gives each connection a remote address of its own.
type numberedConn struct {
	net.Conn
	number int
}

func (c numberedConn) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: c.number}
}
