package ctlcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/satchel/satchel/internal/console/ctl"
)

// prompt reads commands from the terminal until Ctrl-D. If the game goes, the next
// command connects again, so the prompt outlasts a restart.
func (s *session) prompt(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	game := s.client.Game
	if s.game == "" && !strings.ContainsAny(game.Name, `/\:`) {
		s.game = game.Name // so that another game that starts later is not taken for it
	}
	// Here an interrupt ends only the running command.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()
	fmt.Fprintf(s.stderr, "Connected to %s (process %d). Try help. Tab completes, Ctrl-C stops a command, Ctrl-D leaves.\n", escape(game.Name), game.PID)

	editor := term.NewTerminal(keyboard{new(bytes.Buffer), s.stderr}, escape(game.Name)+"> ")
	editor.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		start := s.complete(ctx, line[:at])
		return start + line[at:], len(start), true
	}
	for {
		line, err := readLine(ctx, editor)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(s.stderr)
			return nil
		} else if err != nil {
			return err
		}
		c, err := parse(line)
		if c.quits() {
			return nil
		}
		if c.name != "" {
			running, stop := signal.NotifyContext(ctx, os.Interrupt)
			s.forgetIfGone(running)
			err = s.run(running, c)
			if running.Err() != nil {
				fmt.Fprintln(s.stderr) // after the terminal's ^C
				if errors.Is(err, context.Cause(running)) {
					err = fmt.Errorf("%s was stopped", c.name)
				}
			}
			stop()
		}
		if err != nil {
			fmt.Fprintln(s.stderr, "error:", presentable(err))
		}
	}
}

// forgetIfGone drops a connection that ended while the prompt waited.
func (s *session) forgetIfGone(ctx context.Context) {
	if s.client == nil {
		return
	}
	if _, err := s.client.Do(ctx, ctl.Request{Name: "help", Args: []string{"help"}}); errors.Is(err, ctl.ErrDisconnected) {
		s.disconnect()
		fmt.Fprintln(s.stderr, "The connection has ended, and its handles with it. Connecting again.")
	}
}

// readLine has the terminal in raw mode only while it waits for a line.
func readLine(ctx context.Context, editor *term.Terminal) (string, error) {
	fd := int(os.Stdin.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }() // fails only if the terminal has gone
	if width, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // its error is a write's, which ReadLine meets too
	}
	type result struct {
		line string
		err  error
	}
	typed := make(chan result, 1)
	go func() {
		line, err := editor.ReadLine()
		typed <- result{line, err}
	}()
	select {
	case r := <-typed:
		return r.line, r.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// A keyboard is stdin with Ctrl-C turned into the keys that clear the line. The editor
// would take it for the end of input.
type keyboard struct {
	pending *bytes.Buffer
	io.Writer
}

func (k keyboard) Read(p []byte) (int, error) {
	if k.pending.Len() == 0 {
		n, err := os.Stdin.Read(p)
		if n == 0 {
			return 0, err
		}
		k.pending.Write(bytes.ReplaceAll(p[:n], []byte("\x03"), []byte("\x05\x15")))
	}
	return k.pending.Read(p)
}
