package ctlcmd

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"satchel": func() { os.Exit(verb.Main(verb.Group{Title: "Develop", Verbs: Verbs()})) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){"game": startGame}})
}

// hostile would clear the screen, start a control sequence and reverse the text.
const hostile = "a\x1b[2J\u009b\u202e\tb"

var gameCommands = map[string]console.Factory{
	"echo": {Usage: "[WORD...]", Help: hostile, New: func(args []string) (console.Command, error) {
		return console.InBackground(func(context.Context) console.Answer { return console.Succeeded(args) }), nil
	}},
	"rude": {New: func([]string) (console.Command, error) { return console.Command{}, errors.New(hostile) }},
	"tick": {New: func([]string) (console.Command, error) {
		return console.InUpdate(func() console.Answer { return console.Succeeded(nil) }), nil
	}},
	"measure": {New: func([]string) (console.Command, error) {
		return console.InUpdate(func() console.Answer {
			return console.NeedsData(func(_ context.Context, r io.Reader, _ int64) (console.Command, error) {
				n, err := io.Copy(io.Discard, r)
				return console.InUpdate(func() console.Answer { return console.Succeeded(n) }), err
			})
		}), nil
	}},
}

// startGame is "game NAME [paused|tcp]". It sets $ADDR.
func startGame(ts *testscript.TestScript, _ bool, args []string) {
	// The variable is the process's, and scripts run in parallel.
	listening.Lock()
	defer listening.Unlock()
	if ts.Getenv(socket.FolderVariable) == "" {
		dir, err := os.MkdirTemp("", "s")
		ts.Check(err)
		ts.Defer(func() { os.RemoveAll(dir) })
		ts.Setenv(socket.FolderVariable, dir)
	}
	ts.Check(os.Setenv(socket.FolderVariable, ts.Getenv(socket.FolderVariable)))

	l, err := loader.Open(loader.Config{IndexURL: ts.MkAbs("index.json"), Profile: loader.Profile{Language: "en"}})
	ts.Check(err)
	ts.Defer(func() { l.Close() })
	ts.Check(l.Refresh(context.Background()))
	config, mode := console.Config{Name: args[0], Commands: gameCommands}, args[len(args)-1]
	if mode == "tcp" {
		config.TCP, config.Token = "127.0.0.1:0", "0123456789abcdef"
	}
	server, err := console.Listen(l, config)
	ts.Check(err)
	server.Register("sign", func() any { return map[string]string{hostile: hostile} })
	ts.Setenv("ADDR", server.Addr())

	ts.Defer(func() { server.Close() })
	if mode != "paused" {
		ts.Defer(gameloop.Start(l))
	}
}

var listening sync.Mutex
