package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/console/protocol"
)

// A Factory makes a command each time that a tool asks for it.
type Factory struct {
	// Usage names the arguments, as in "ENEMY [COUNT]" or "CONCEPT...", and so says how many
	// there may be: New is not called with too few or too many. Empty means none.
	Usage string

	// Help is one line for the help command.
	Help string

	// New checks the arguments and returns the command. It runs on the console's goroutines,
	// for several tools at once, so it must leave the game's state to a command from [InUpdate].
	New func(args []string) (Command, error)
}

// A Command is work that ends in an [Answer]. Make one with [InUpdate] or [InBackground].
// One that panics fails, and harms nothing else.
type Command struct {
	inUpdate     func() Answer
	inBackground func(context.Context) Answer
}

// InUpdate returns a command that runs inside [loader.Loader.Update], on the game's goroutine,
// where it may touch the game's state and must not block. If no Update comes in time, the
// tool is told so and the command never runs.
func InUpdate(run func() Answer) Command { return Command{inUpdate: run} }

// InBackground returns a command that runs on a goroutine of the console's, where it may
// block. Its context ends if the tool cancels or leaves, or the console closes.
func InBackground(run func(context.Context) Answer) Command { return Command{inBackground: run} }

// An Answer is what a command tells the tool: [Succeeded], [Failed], [NeedsData] or [HasData].
// The zero value is success with no result.
type Answer struct {
	result  json.RawMessage
	err     error
	receive func(context.Context, io.Reader, int64) (Command, error)
	data    io.Reader
	total   int64
}

// Succeeded answers with a result, which may be nil. It encodes the result as JSON before it
// returns, so a command may pass the game's live state.
func Succeeded(result any) Answer {
	body, err := json.Marshal(result)
	switch {
	case err != nil:
		return Failed(fmt.Errorf("encode the result: %w", err))
	case len(body) > maxResult:
		return Failed(protocol.Errorf(protocol.Limit, "the result has %d bytes, and the limit is %d: ask for less", len(body), maxResult))
	}
	return Answer{result: body}
}

// maxResult leaves room in a packet for what watch puts around a value.
const maxResult = protocol.MaxAnswer - 1<<20

// Failed answers with an error, whose text the tool shows.
func Failed(err error) Answer {
	if err == nil {
		err = errors.New("the command failed, and gave no reason")
	}
	return Answer{err: err}
}

// NeedsData asks the tool for its payload. The console calls receive on a goroutine of its
// own, with the total that the tool declared, which may be of any size. The reader gives the
// bytes as they arrive, and fails if they stop short; it is valid until receive returns.
// The command that receive returns then runs, and gives the last answer: that is where to
// hand the data to the game. A command can ask for data once.
func NeedsData(receive func(ctx context.Context, r io.Reader, total int64) (Command, error)) Answer {
	if receive == nil {
		return Failed(errors.New("the command gave NeedsData a nil function"))
	}
	return Answer{receive: receive}
}

// HasData sends the tool total bytes from r, and then succeeds. The console reads r on a
// goroutine of its own, a packet at a time, and closes it if it is an [io.Closer].
func HasData(r io.Reader, total int64) Answer {
	if r == nil || total < 0 {
		return Answer{err: errors.New("the command gave HasData a nil reader or a negative total"), data: r}
	}
	return Answer{data: r, total: total}
}

// release closes the answer's data, sent or not.
func (a Answer) release() {
	if c, ok := a.data.(io.Closer); ok {
		c.Close()
	}
}

// answer is Succeeded or Failed.
func answer[Result any](result Result, err error) Answer {
	if err != nil {
		return Failed(err)
	}
	return Succeeded(result)
}
