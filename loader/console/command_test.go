//go:build !wasm

package console

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func TestACommandRunsInsideUpdateOrNotAtAll(t *testing.T) {
	runs := 0 // unguarded: the race detector sees any other goroutine
	g := newGame(t, Config{Commands: map[string]Factory{"count": plain(InUpdate(func() Answer { runs++; return Succeeded(runs) }))}})
	impatient := g.connect().greet().send(protocol.Encode(protocol.Command{Name: "count", PatienceMS: 1}))
	wantFailure(t, impatient.failure(), protocol.NotUpdating, "paused")
	impatient.send(command(`{"name":"status"}`)).expect(protocol.KindSucceeded)
	g.Update(time.Second)
	equal(t, runs, 0)

	c, answered := g.dial(), make(chan int, 1)
	go func() {
		n, _ := ctl.Call[int](t.Context(), c.Client, "count")
		answered <- n
	}()
	g.until("it runs", func() bool { return runs == 1 })
	equal(t, <-answered, 1)
}

type explosive struct{}

func (explosive) Read([]byte) (int, error)     { panic("boom") }
func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }
func (explosive) Error() string                { panic("boom") }

func TestAPanicFailsOnlyItsCommand(t *testing.T) {
	commands := map[string]Factory{
		"new":        {New: func([]string) (Command, error) { panic("boom") }},
		"update":     plain(InUpdate(func() Answer { panic("boom") })),
		"background": background(func(context.Context) Answer { panic("boom") }),
		"encode":     plain(InUpdate(func() Answer { return Succeeded(explosive{}) })),
		"error":      plain(InUpdate(func() Answer { return Failed(explosive{}) })),
		"send":       plain(InUpdate(func() Answer { return HasData(explosive{}, 1) })),
		"receive":    taking(func(io.Reader) (int64, error) { panic("boom") }),
	}
	g := newGame(t, Config{Commands: commands})
	g.play()
	c := g.dial()
	for name := range commands {
		_, err := c.Do(t.Context(), ctl.Request{Name: name, In: zeros{}, InSize: 1 << 20, Out: io.Discard})
		wantFailure(t, err, protocol.Panicked, "boom")
	}
	g.server.Register("bomb", func() any { panic("boom") })
	c.fails("read object bomb", protocol.Panicked, "boom")
	c.run("status")
}

func TestMistakesInACommandAreAnswered(t *testing.T) {
	var again Command
	again = InUpdate(func() Answer {
		return NeedsData(func(context.Context, io.Reader, int64) (Command, error) { return again, nil })
	})
	commands := map[string]Factory{
		"empty":    plain(Command{}),
		"twice":    plain(again),
		"reason":   plain(InUpdate(func() Answer { return Failed(nil) })),
		"nil":      plain(InUpdate(func() Answer { return HasData(nil, 1) })),
		"ended":    plain(InUpdate(func() Answer { return HasData(strings.NewReader("ab"), 3) })),
		"encode":   plain(InUpdate(func() Answer { return Succeeded(make(chan int)) })),
		"refusing": {New: func([]string) (Command, error) { return Command{}, errors.New("refusing") }},
	}
	g := newGame(t, Config{Commands: commands})
	g.play()
	c := g.dial()
	for name := range commands {
		_, err := c.Do(t.Context(), ctl.Request{Name: name, In: zeros{}, InSize: 1, Out: io.Discard})
		wantFailure(t, err, protocol.Failed, name)
	}
	wantFailure(t, Succeeded(strings.Repeat("x", protocol.MaxAnswer)).err, protocol.Limit, "ask for less")
}

func TestUsageBoundsTheArguments(t *testing.T) {
	const many = int(^uint(0) >> 1)
	for usage, want := range map[string][2]int{
		"": {0, 0}, "A B": {2, 2}, "A [B]": {1, 2}, "[A B] C": {1, 3}, "A [B [C]]": {1, 3}, "A...": {1, many}, "A ...": {1, many}, "[A...]": {0, many},
	} {
		least, most := arity(usage)
		equal(t, [2]int{least, most}, want)
	}
}

func TestProgressCountsEachPacket(t *testing.T) {
	c := newGame(t, Config{}).dial()
	const total = 2*protocol.DataSize + 1
	for _, line := range []string{"push forest/tree", "pull forest/tree"} {
		var steps [][2]int64
		r := request(line)
		r.In, r.InSize, r.Out = zeros{}, total, io.Discard
		r.Progress = func(done, total int64) { steps = append(steps, [2]int64{done, total}) }
		_, err := c.Do(t.Context(), r)
		check(t, err)
		equal(t, steps, [][2]int64{{protocol.DataSize, total}, {2 * protocol.DataSize, total}, {total, total}})
	}
}

type closeSignal struct {
	zeros
	closed chan struct{}
}

func (c closeSignal) Close() error { close(c.closed); return nil }

func TestATransferThatEndsEarlyLeavesTheConnectionUsable(t *testing.T) {
	const endless = 1 << 50
	data := closeSignal{closed: make(chan struct{})}
	g := newGame(t, Config{Commands: map[string]Factory{
		"picky": taking(func(io.Reader) (int64, error) { return 0, errors.New("not a level") }),
		"flood": background(func(context.Context) Answer { return HasData(data, endless) }),
	}})
	c := g.dial()
	_, err := c.Do(t.Context(), ctl.Request{Name: "picky", In: zeros{}, InSize: endless})
	wantFailure(t, err, protocol.Failed, "not a level")

	_, err = c.Do(t.Context(), request("flood"))
	equal(t, err, ctl.ErrNoOut)
	<-data.closed

	r, broken := request("push forest/tree"), errors.New("bad sector")
	r.In, r.InSize = io.MultiReader(io.LimitReader(zeros{}, 1<<18), iotest.ErrReader(broken)), 1<<20
	_, err = c.Do(t.Context(), r)
	equal(t, err, broken)
	equal(t, string(c.pull("pull forest/tree")), "oak")
}

func TestALongCommandKeepsSayingThatItWorks(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	g := newGame(t, Config{Commands: map[string]Factory{"slow": background(func(ctx context.Context) Answer {
		<-ctx.Done()
		return Failed(ctx.Err())
	})}})
	tool := g.connect().greet().send(command(`{"name":"slow"}`))
	tool.expect(protocol.KindWorking)
	tool.expect(protocol.KindWorking)
	wantFailure(t, tool.send(protocol.Packet(protocol.KindCancel, nil)).failure(), protocol.Cancelled, "slow")
}

func TestACommandEndsWithItsToolTheConsoleOrTheLoader(t *testing.T) {
	for name, end := range map[string]func(*game, client) error{
		"tool":    func(_ *game, c client) error { return c.Close() },
		"console": func(g *game, _ client) error { return g.server.Close() },
		"loader":  func(g *game, _ client) error { return g.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			started, ended, answered := make(chan struct{}), make(chan struct{}), make(chan error)
			g := newGame(t, Config{Commands: map[string]Factory{"wait": background(func(ctx context.Context) Answer {
				close(started)
				<-ctx.Done()
				close(ended)
				return Failed(ctx.Err())
			})}})
			c := g.dial()
			go func() { _, err := c.Do(t.Context(), request("wait")); answered <- err }()
			<-started
			check(t, end(g, c))
			<-ended
			if err := <-answered; !errors.Is(err, ctl.ErrDisconnected) {
				t.Fatal(err)
			}
		})
	}
}

func TestACommandInUpdateMayCloseTheConsole(t *testing.T) {
	var g *game
	closed := false
	g = newGame(t, Config{Commands: map[string]Factory{"bye": plain(InUpdate(func() Answer {
		closed = true
		return Answer{err: g.server.Close()}
	}))}})
	g.connect().greet().send(protocol.Encode(protocol.Command{Name: "bye", PatienceMS: 60_000}))
	g.until("it has closed", func() bool { return closed })
	<-g.server.stopped
}

func TestListenRefusesABadConfig(t *testing.T) {
	g := newGame(t, Config{})
	ok := plain(Command{})
	for text, c := range map[string]Config{
		"needs a Token": {TCP: "127.0.0.1:0"},
		"16 to":         {TCP: "127.0.0.1:0", Token: "short"},
		"built in":      {Commands: map[string]Factory{"status": ok}},
		"one word":      {Commands: map[string]Factory{"two words": ok}},
		"no New":        {Commands: map[string]Factory{"x": {}}},
	} {
		if _, err := Listen(g.Loader, c); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
	check(t, g.Close())
	if _, err := Listen(g.Loader, Config{}); !errors.Is(err, loader.ErrClosed) {
		t.Error(err)
	}
}

func TestOnlyAGameThatImportsTheConsoleLinksIt(t *testing.T) {
	links := func(pkg string) bool {
		cmd := exec.Command(testenv.Program(t, "go"), "list", "-deps", pkg)
		cmd.Dir = testenv.ModuleRoot()
		cmd.Env = append(cmd.Environ(), "GOOS=windows", "GOARCH=amd64")
		out, err := cmd.Output()
		check(t, err)
		return slices.ContainsFunc(strings.Fields(string(out)), func(dep string) bool {
			return strings.HasSuffix(dep, "/loader/console") || strings.Contains(dep, "/internal/console/") || strings.Contains(dep, "go-winio")
		})
	}
	equal(t, []bool{links("./loader"), links("./loader/ebitenasset"), links("./loader/console")}, []bool{false, false, true})
}
