package console

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/console/protocol"
)

const (
	defaultPatience = 5 * time.Second
	maxMessage      = 16 << 10
)

// A call is one command of one tool, from its packet to its last answer.
type call struct {
	protocol.Command
	server *Server
	tool   *tool
	ctx    context.Context
	cancel context.CancelFunc
}

func (t *tool) newCall(body []byte) (*call, error) {
	c := &call{server: t.server, tool: t}
	if err := protocol.Decode(body, &c.Command); err != nil {
		return nil, err
	}
	if c.Name == "" || c.PatienceMS < 0 || c.Total != nil && *c.Total < 0 {
		return nil, protocol.Errorf(protocol.Malformed, "a command has no name, or a negative number")
	}
	c.ctx, c.cancel = context.WithCancel(t.ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running, t.upload = c, nil
	return c, nil
}

// serve runs the call and sends its last answer.
func (c *call) serve() {
	defer c.cancel()
	quiet := c.sayWorking()
	a := c.guard(c.run)
	quiet()

	packet := protocol.Packet(protocol.KindSucceeded, a.result)
	if a.err != nil {
		packet = protocol.Encode(c.describe(a.err))
	} else if a.result == nil {
		packet = protocol.Packet(protocol.KindSucceeded, []byte("null"))
	}
	c.tool.mu.Lock()
	c.tool.running = nil
	c.tool.mu.Unlock()
	_ = c.tool.send(packet) // a failure has closed the connection
}

// sayWorking sends a packet every second, by which a tool tells a long command from a
// stopped process.
func (c *call) sayWorking() (stop func()) {
	return parallel.Every(context.Background(), time.Second, func(context.Context) {
		if err := c.tool.send(protocol.Packet(protocol.KindWorking, nil)); err != nil {
			c.cancel()
		}
	})
}

func (c *call) run() Answer {
	e, err := c.server.lookUp(c.Name)
	if err != nil {
		return Failed(err)
	}
	if least, most := arity(e.usage); len(c.Args) < least {
		return c.misused("too few arguments")
	} else if len(c.Args) > most {
		return c.misused("too many arguments")
	}
	command, err := e.make(c)
	if err != nil {
		return Failed(err)
	}
	a := c.execute(command)
	if a.receive != nil {
		a = c.receive(a)
		if a.receive != nil {
			return Failed(errors.New("the command asked for data twice"))
		}
	}
	defer a.release()
	if a.err == nil && a.data != nil {
		return Answer{err: c.transmit(a)}
	}
	return a
}

func (c *call) execute(command Command) Answer {
	switch {
	case command.inUpdate != nil:
		patience := cmp.Or(time.Duration(c.PatienceMS)*time.Millisecond, defaultPatience)
		return c.server.updates.run(c.ctx, patience, func() Answer { return c.guard(command.inUpdate) })
	case command.inBackground != nil:
		return command.inBackground(c.ctx)
	}
	return Failed(errors.New("the game made an empty command: want one from InUpdate or InBackground"))
}

// guard turns a panic into a failure. It also takes an error's text here, since that is
// the game's code too, and may read the game's state.
func (c *call) guard(f func() Answer) (a Answer) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.log.Error("a console command panicked", "command", c.Name, "panic", cause, "stack", string(debug.Stack()))
			a = Failed(protocol.Errorf(protocol.Panicked, "%s panicked: %v", c.Name, cause))
		}
	}()
	a = f()
	if a.err != nil {
		a.err = c.describe(a.err)
	}
	return a
}

// describe returns an error as it travels.
func (c *call) describe(err error) *protocol.Error {
	e := &protocol.Error{Code: protocol.Failed, Message: err.Error()}
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		e.Code = known.Code
	} else if c.ctx.Err() != nil {
		e = protocol.Errorf(protocol.Cancelled, "%s was cancelled", c.Name)
	}
	e.Message = shorten(e.Message, maxMessage)
	return e
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

// emit sends an event of the running command.
func (c *call) emit(event Answer) error {
	if event.err != nil {
		return event.err
	}
	return c.tool.send(protocol.Packet(protocol.KindEvent, event.result))
}
