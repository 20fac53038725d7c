package ctlcmd

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

const (
	prompt           = "quest> "
	ctrlC, ctrlD, up = "\x03", "\x04", "\x1b[A"
)

// half sends the first of two packets of data, and waits to be cancelled.
var half = console.Factory{New: func([]string) (console.Command, error) {
	return console.InBackground(func(ctx context.Context) console.Answer {
		r, w := io.Pipe()
		go func() { _, _ = w.Write(make([]byte, protocol.DataSize)) }()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		return console.HasData(r, 2*protocol.DataSize)
	}), nil
}}

// promptFor starts a game and a prompt. restart replaces the game's console.
func promptFor(t *testing.T) (term *terminal, restart func()) {
	sockets, err := os.MkdirTemp("", "s")
	sample.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(sockets) })
	t.Setenv(socket.FolderVariable, sockets)
	l, err := loader.Open(loader.Config{IndexURL: filepath.Join(sample.Tree(t, sample.Files{"index.json": `{"bundles": [
		{"name": "spring", "contents": ["sky/day", "sky/dawn", "title screen"]}]}`}), "index.json")})
	sample.Must(t, err)
	t.Cleanup(func() { l.Close() })
	sample.Must(t, l.Refresh(t.Context()))
	t.Cleanup(gameloop.Start(l))

	commands := maps.Clone(gameCommands)
	commands["half"] = half
	var server *console.Server
	listen := func() {
		server, err = console.Listen(l, console.Config{Name: "quest", Commands: commands})
		sample.Must(t, err)
		server.Register("sign", func() any { return hostile })
	}
	listen()
	t.Cleanup(func() { server.Close() })
	term = openTerminal(t, "ctl", "--timeout", "1m")
	term.expect("Connected to quest", prompt)
	return term, func() { sample.Must(t, server.Close()); listen() }
}

func TestThePromptRunsRecallsAndOutlastsMistakesAndRestarts(t *testing.T) {
	term, restart := promptFor(t)
	term.press("echo one two\r", "one\r\ntwo\r\n", prompt)
	term.press(up+"\r", "one\r\ntwo\r\n", prompt)
	term.press("dance\r", `error: the game has no command "dance"`, prompt)
	term.press("dance"+ctrlC+"echo three four\r", "three\r\nfour\r\n", prompt)
	restart()
	term.press("echo five six\r", "Connecting again", "five\r\nsix\r\n", prompt)
	term.press(ctrlD)
	sample.Must(t, term.cmd.Wait())
}

func TestTabCompletesWhatMayStandThere(t *testing.T) {
	term, _ := promptFor(t)
	for typed, want := range map[string]string{
		"expl\ts\t":          "explain sky/da",
		"help expl\t":        "help explain ",
		"load t\t":           `load "title screen" `,
		"list b\ts\t":        "list bundles spring ",
		"read o\ts\t":        "read object sign ",
		"hold concept s\t":   "hold concept sky/da",
		"push sky/day s\t":   "push sky/day s",
		"profile s\t":        "profile s",
		"evict --bundle s\t": "evict --bundle spring ",
	} {
		// Ctrl-A goes to the start, so that echo shows the line as one word.
		term.press(typed+"|'\x01echo '\r", "\n"+want+"|\r\n", prompt)
	}
}

func TestCtrlCStopsOnlyTheRunningCommand(t *testing.T) {
	term, _ := promptFor(t)
	term.press("watch object sign\r", `sign  a\x1b[2J`)
	term.press(ctrlC, prompt)

	out := filepath.Join(t.TempDir(), "out")
	term.press("half --out "+out+"\r", "half [===", "50 %", "65.5 kB / 131.1 kB")
	term.press(ctrlC, "error: half was stopped", prompt)
	if left := sample.Read(t, filepath.Dir(out)); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
	term.press("half\r", "not for a terminal", prompt)
	term.press("quit\r")
	sample.Must(t, term.cmd.Wait())
}
