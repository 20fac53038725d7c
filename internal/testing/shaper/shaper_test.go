package shaper

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The tests assert only lower bounds on time, which a busy machine cannot break.

func proxyTo(t testing.TB, link Link, handle func(*net.TCPConn)) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	p, err := Start(listener.Addr().String(), link)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func dial(t testing.TB, p *Proxy) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func echo(c *net.TCPConn) { _, _ = io.Copy(c, c) }

func flood(c *net.TCPConn) { _, _ = io.Copy(c, rand.NewChaCha8([32]byte{})) }

func roundTrip(t testing.TB, conn net.Conn) {
	t.Helper()
	b := []byte{1}
	_, err := conn.Write(b)
	if err == nil {
		_, err = conn.Read(b)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestBytesAndTheEndArriveIntactAndAreCounted(t *testing.T) {
	for _, link := range []Link{{}, {RTT: 10 * time.Millisecond, BitsPerSecond: 400e6}} {
		p := proxyTo(t, link, echo)
		conn := dial(t, p)
		want := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		go func() {
			_, _ = conn.Write(want)
			_ = conn.CloseWrite()
		}()
		if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%+v: got %d bytes, %v", link, len(got), err)
		}
		if got := p.Stats(); got != (Stats{Connections: 1, Down: 1 << 20, Up: 1 << 20}) {
			t.Errorf("%+v: %+v", link, got)
		}
	}
}

func TestHandshakeCostsARoundTrip(t *testing.T) {
	const rtt = 40 * time.Millisecond
	p := proxyTo(t, Link{RTT: rtt}, echo)
	start := time.Now()
	conn := dial(t, p)
	for trips := time.Duration(2); trips <= 3; trips++ {
		if roundTrip(t, conn); time.Since(start) < trips*rtt {
			t.Errorf("%d round trips took %v", trips, time.Since(start))
		}
	}
}

func TestConnectionsShareTheBandwidth(t *testing.T) {
	const each = 500_000
	p := proxyTo(t, Link{BitsPerSecond: 40e6}, func(c *net.TCPConn) { _, _ = c.Write(make([]byte, each)) })
	start := time.Now()
	var readers sync.WaitGroup
	for range 3 {
		conn := dial(t, p)
		readers.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	}
	readers.Wait()
	if took := time.Since(start); took < 300*time.Millisecond || p.Stats().Down != 3*each {
		t.Errorf("%d bytes took %v", p.Stats().Down, took)
	}
}

func TestANewConnectionGetsItsShareBesideAFlood(t *testing.T) {
	p := proxyTo(t, Link{RTT: 20 * time.Millisecond, BitsPerSecond: 16e6}, flood)
	first := dial(t, p)
	go func() { _, _ = io.Copy(io.Discard, first) }()
	const share = 500_000
	if _, err := io.CopyN(io.Discard, dial(t, p), share); err != nil {
		t.Fatal(err)
	}
	if other := p.Stats().Down - share; other < share/4 || other > share*4 {
		t.Errorf("one connection got %d bytes while the other got %d", other, share)
	}
}

func TestASlowLinkHoldsTheSenderBack(t *testing.T) {
	var sent atomic.Int64
	blocked := make(chan error, 1)
	p := proxyTo(t, Link{RTT: 50 * time.Millisecond, BitsPerSecond: 1e6}, func(c *net.TCPConn) {
		_ = c.SetWriteBuffer(64 << 10)
		_ = c.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
		n, err := c.Write(make([]byte, 32<<20))
		sent.Store(int64(n))
		blocked <- err
	})
	dial(t, p)
	if err := <-blocked; !errors.Is(err, os.ErrDeadlineExceeded) || sent.Load() > 2<<20 {
		t.Errorf("the server wrote %d bytes, %v", sent.Load(), err)
	}
}

// BenchmarkAccuracy reports what the link delivers as a ratio to what it was set to.
func BenchmarkAccuracy(b *testing.B) {
	link := Link{RTT: 50 * time.Millisecond, BitsPerSecond: 100e6}
	b.Run("bandwidth", func(b *testing.B) {
		conn := dial(b, proxyTo(b, link, flood))
		_, _ = io.CopyN(io.Discard, conn, 1<<20)
		for b.Loop() {
			_, _ = io.CopyN(io.Discard, conn, 1<<20)
		}
		b.ReportMetric(float64(b.N)*8*(1<<20)/b.Elapsed().Seconds()/float64(link.BitsPerSecond), "x-set")
	})
	b.Run("delay", func(b *testing.B) {
		conn := dial(b, proxyTo(b, link, echo))
		roundTrip(b, conn)
		for b.Loop() {
			roundTrip(b, conn)
		}
		b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/link.RTT.Seconds(), "x-set")
	})
}
