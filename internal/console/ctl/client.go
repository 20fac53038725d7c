// Package ctl is the tool's side of a game's console: it finds running games, and runs
// their commands. All text in results and errors comes from the game, so escape it
// before showing it.
package ctl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/console/socket"
)

// ErrDisconnected is in every error after which a client is of no more use.
var ErrDisconnected = errors.New("the connection to the game has ended")

// Options configures a client.
type Options struct {
	// Token is the game's token. Only TCP needs one.
	Token string

	// Patience is how long a command may wait for the game to call Update. Zero means
	// 5 seconds. A game that is silent for 2 seconds longer is taken to be stopped: one
	// that is at work says so every second.
	Patience time.Duration
}

func (o Options) silence() time.Duration { return cmp.Or(o.Patience, 5*time.Second) + 2*time.Second }

// A Client is a connection to a game. It is safe for concurrent use, and runs one
// command at a time.
type Client struct {
	Game Game

	options Options
	conn    net.Conn
	packets *protocol.Reader
	turn    chan struct{} // held while a command runs
	closed  atomic.Bool
}

// Dial connects to a [Game.Address], or to HOST:PORT. The caller must Close the client.
func Dial(ctx context.Context, address string, o Options) (*Client, error) {
	dialing, cancel := context.WithTimeout(ctx, o.silence())
	defer cancel()
	conn, err := socket.Dial(dialing, address)
	if err != nil {
		return nil, fmt.Errorf("connect to the game: %w", err)
	}
	return join(ctx, conn, address, o)
}

// join greets the game at the other end of conn, which it closes if that fails.
func join(ctx context.Context, conn net.Conn, address string, o Options) (*Client, error) {
	c := &Client{options: o, conn: conn, packets: protocol.NewReader(conn), turn: make(chan struct{}, 1)}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	welcome, err := c.greet()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to the game at %s: %w", address, err)
	}
	c.Game = Game{Name: welcome.Name, PID: welcome.PID, Address: address}
	return c, nil
}

func (c *Client) greet() (w protocol.Welcome, err error) {
	if err := c.write(protocol.Encode(protocol.Hello{Version: protocol.Version, Token: c.options.Token})); err != nil {
		return w, err
	}
	kind, body, err := c.read(protocol.Limits{protocol.KindSucceeded: protocol.MaxCommand, protocol.KindFailed: protocol.MaxCommand})
	if err != nil {
		return w, err
	}
	if kind == protocol.KindFailed {
		return w, failure(body)
	}
	err = protocol.Decode(body, &w)
	return w, err
}

// Close ends the connection, and with it the running command and the handles.
func (c *Client) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	return c.conn.Close()
}

// A Request is one command.
type Request struct {
	Name string
	Args []string

	// In, if not nil, has the InSize bytes to send if the command needs data.
	In     io.Reader
	InSize int64

	// Out takes the data that the command has to send. If it is nil, such a command
	// fails with [ErrNoOut].
	Out io.Writer

	// Announced, if not nil, is told the total before any data goes to Out. It may be zero.
	Announced func(total int64)

	// Progress, if not nil, is told of each packet of data in either direction, one at a time.
	Progress func(done, total int64)

	// Event, if not nil, gets each event of watch or events. Its error ends the command.
	Event func(json.RawMessage) error
}

// ErrNoOut means that a command had data to send, and the request no place for it.
var ErrNoOut = errors.New("the command has data to send")

// Do runs a command, and returns its result. A failure that the game reports is a
// [*protocol.Error]. If ctx ends, the command is cancelled and the connection goes on.
func (c *Client) Do(ctx context.Context, r Request) (json.RawMessage, error) {
	command := protocol.Command{Name: r.Name, Args: r.Args, PatienceMS: int32(min(c.options.Patience, 24*time.Hour).Milliseconds())}
	if r.In != nil {
		command.Total = &r.InSize
	}
	packet := protocol.Encode(command)
	if len(packet) > protocol.HeaderSize+protocol.MaxCommand {
		return nil, fmt.Errorf("the command is longer than %d bytes: split it", protocol.MaxCommand)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.closed.Load() {
		return nil, ErrDisconnected
	}
	stuck := time.AfterFunc(c.options.silence(), func() { c.Close() }) // a long command can fill the socket
	err := c.write(packet)
	stuck.Stop()
	if err != nil {
		return nil, c.hangUp(err)
	}
	return exchange(ctx, c, r)
}

func (c *Client) write(packet []byte) error {
	_, err := c.conn.Write(packet)
	return err
}

func (c *Client) read(limits protocol.Limits) (protocol.Kind, []byte, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(c.options.silence())) // if this fails, so does the read
	kind, body, err := c.packets.Next(limits)
	if os.IsTimeout(err) {
		err = fmt.Errorf("the game has been silent for %v: is it stopped in a debugger?", c.options.silence())
	}
	return kind, body, err
}

func (c *Client) hangUp(cause error) error {
	c.Close()
	if errors.Is(cause, io.EOF) {
		return ErrDisconnected
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, cause)
}

// failure returns the error in a packet of that kind.
func failure(body []byte) *protocol.Error {
	e := new(protocol.Error)
	if err := protocol.Decode(body, e); err != nil {
		return protocol.Errorf(protocol.Malformed, "%v", err)
	}
	return e
}

// Call runs a command that has no payload, and decodes its result. Package protocol has
// the types for the built-in ones.
func Call[Result any](ctx context.Context, c *Client, name string, args ...string) (result Result, err error) {
	body, err := c.Do(ctx, Request{Name: name, Args: args})
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(body, &result); err != nil {
		return result, fmt.Errorf("read the result of %s: %w", name, err)
	}
	return result, nil
}

// Events hands f the game's recent requests and then new ones as they happen, until ctx
// ends, f fails or the game goes. The first batch comes at once, even if it is empty.
// Events opens a connection of its own, so c is free for other commands meanwhile.
func (c *Client) Events(ctx context.Context, f func(protocol.Events) error) error {
	own, err := Dial(ctx, c.Game.Address, c.options)
	if err != nil {
		return err
	}
	defer own.Close()
	_, err = own.Do(ctx, Request{Name: "events", Event: func(body json.RawMessage) error {
		var batch protocol.Events
		if err := json.Unmarshal(body, &batch); err != nil {
			return fmt.Errorf("read a batch of events: %w", err)
		}
		return f(batch)
	}})
	return err
}

// A Game is a running game that has a console.
type Game struct {
	Name    string `json:"name"`
	PID     int    `json:"pid"`
	Address string `json:"address"`

	// Problem says why a game did not give its name: it may be stopped, or have no
	// connection to spare.
	Problem string `json:"problem,omitempty"`
}

// Discover returns this user's games on this machine, by process ID. It asks them
// all at once, and gives each about 2 seconds.
func Discover(ctx context.Context) ([]Game, error) {
	endpoints, err := socket.List()
	if err != nil {
		return nil, err
	}
	games := make([]Game, len(endpoints))
	var asking sync.WaitGroup
	for i, e := range endpoints {
		asking.Go(func() {
			if c, err := Dial(ctx, e.Address, Options{Patience: time.Second / 2}); err == nil {
				games[i] = c.Game
				c.Close()
			} else if !socket.IsAbsent(err) {
				games[i] = Game{PID: e.PID, Address: e.Address, Problem: err.Error()}
			}
		})
	}
	asking.Wait()
	games = slices.DeleteFunc(games, func(g Game) bool { return g.Address == "" })
	slices.SortStableFunc(games, func(a, b Game) int { return cmp.Compare(a.PID, b.PID) })
	return games, context.Cause(ctx)
}
