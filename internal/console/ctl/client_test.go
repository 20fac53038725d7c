package ctl

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/internal/console/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// dialScripted connects to a game that answers its first command with fixed parts, one a
// second, and is then silent.
func dialScripted(t *testing.T, patience time.Duration, parts ...[]byte) *Client {
	tool, game := net.Pipe()
	go func() {
		defer game.Close()
		packets := protocol.NewReader(game)
		_, _, _ = packets.Next(protocol.BeforeHello)
		_, _ = game.Write(protocol.Encode(protocol.Welcome{Version: protocol.Version}))
		_, _, _ = packets.Next(protocol.FromTool)
		for _, part := range parts {
			time.Sleep(time.Second) // of a synctest bubble
			_, _ = game.Write(part)
		}
		_, _ = io.Copy(io.Discard, game)
	}()
	c, err := join(t.Context(), tool, "pipe", Options{Patience: patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func wantDisconnected(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrDisconnected) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a disconnection with %q", err, text)
	}
}

func TestAGarbledGameEndsTheConnection(t *testing.T) {
	has := protocol.Encode(protocol.HasData{Total: 3})
	for text, answer := range map[string][]byte{
		"cannot come here": []byte("HTTP/1.1 400"),
		"the limit is":     []byte("S\xff\xff\xff\xff"),
		"not JSON":         protocol.Packet(protocol.KindSucceeded, []byte("{")),
		"bad body":         protocol.Packet(protocol.KindFailed, []byte("[]")),
		"not offered":      protocol.Encode(protocol.NeedsData{}),
		"none was due":     protocol.Packet(protocol.KindData, []byte("x")),
		"want 3":           slices.Concat(has, protocol.Packet(protocol.KindData, []byte("four"))),
		"twice":            slices.Concat(has, has),
		"less data":        slices.Concat(has, protocol.Packet(protocol.KindSucceeded, []byte("null"))),
	} {
		synctest.Test(t, func(t *testing.T) {
			c := dialScripted(t, time.Minute, answer)
			_, err := c.Do(t.Context(), Request{Name: "pull", Out: io.Discard})
			wantDisconnected(t, err, text)
			_, err = Call[protocol.Status](t.Context(), c, "status")
			wantDisconnected(t, err, "")
		})
	}
}

func TestAStoppedGameTimesOutButOneAtWorkDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := Call[protocol.Status](t.Context(), dialScripted(t, time.Millisecond), "status")
		wantDisconnected(t, err, "debugger")

		working := slices.Repeat([][]byte{protocol.Packet(protocol.KindWorking, nil)}, 60)
		c := dialScripted(t, time.Millisecond, append(working, protocol.Packet(protocol.KindSucceeded, []byte("7")))...)
		if got, err := Call[int](t.Context(), c, "slow"); got != 7 {
			t.Errorf("after a minute's work: %d, %v", got, err)
		}
	})
}

func TestAGameThatIgnoresACancelIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := dialScripted(t, time.Hour, protocol.Packet(protocol.KindEvent, []byte("{}")))
		_, err := c.Do(ctx, Request{Name: "watch", Event: func(json.RawMessage) error {
			cancel()
			return nil
		}})
		wantDisconnected(t, err, "canceled")
	})
}
