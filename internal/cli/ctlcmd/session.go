package ctlcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
)

// A session runs commands on one connection, which it makes when the first needs it.
type session struct {
	game    string
	options ctl.Options
	json    bool

	stdout, stderr io.Writer
	client         *ctl.Client
}

// A misuse is wrong usage of the verb.
type misuse struct{ error }

// presentable escapes an error, which may hold the game's text, and marks wrong usage.
func presentable(err error) error {
	if err == nil {
		return nil
	}
	safe := errors.New(escapeLines(err.Error()))
	refusal, _ := errors.AsType[*protocol.Error](err)
	switch {
	case refusal != nil && refusal.Code == protocol.Unauthorized:
		return fmt.Errorf("%w: give the game's with --token or %s", safe, tokenVariable)
	case refusal != nil && (refusal.Code == protocol.Usage || refusal.Code == protocol.UnknownCommand), errors.As(err, new(misuse)):
		return verb.Usage(safe)
	}
	return safe
}

func (s *session) connect(ctx context.Context) error {
	if s.client != nil {
		return nil
	}
	address, err := choose(ctx, s.game)
	if err == nil {
		s.client, err = ctl.Dial(ctx, address, s.options)
	}
	return err
}

func (s *session) disconnect() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

var errNoGame = errors.New("no game is listening: start one that calls console.Listen, or give --game HOST:PORT")

// choose returns the address of the one game that --game means.
func choose(ctx context.Context, wanted string) (string, error) {
	_, port, _ := net.SplitHostPort(wanted)
	if _, err := strconv.Atoi(port); err == nil || strings.ContainsAny(wanted, `/\`) {
		return wanted, nil
	}
	games, err := ctl.Discover(ctx)
	if err != nil {
		return "", err
	}
	if len(games) == 0 {
		return "", errNoGame
	}
	matching := slices.DeleteFunc(slices.Clone(games), func(g ctl.Game) bool {
		return wanted != "" && !strings.EqualFold(g.Name, wanted) && strconv.Itoa(g.PID) != wanted
	})
	switch len(matching) {
	case 0:
		return "", fmt.Errorf("no game is called %q: these are running:%s", wanted, describeGames(games))
	case 1:
		return matching[0].Address, nil
	}
	return "", fmt.Errorf("several games are running: choose one with --game and its name, process ID or address:%s", describeGames(matching))
}

func describeGames(games []ctl.Game) string {
	var b strings.Builder
	for _, g := range games {
		fmt.Fprintf(&b, "\n  %s  %d  %s", escape(g.Name+g.Problem), g.PID, g.Address)
	}
	return b.String()
}

func (s *session) listGames(ctx context.Context) error {
	games, err := ctl.Discover(ctx)
	if err != nil {
		return err
	}
	result, err := json.Marshal(games)
	if err != nil {
		return err
	}
	return s.printResult("games", result)
}

// run runs one command and prints what comes of it.
func (s *session) run(ctx context.Context, c command) error {
	c.takeFile()
	switch {
	case c.name == "":
		return misuse{errors.New("the command's name is empty")}
	case c.name == "games" && len(c.args) > 0:
		return misuse{errors.New("games takes no arguments")}
	case c.name == "games":
		return s.listGames(ctx)
	case c.name == "push" && c.in == "":
		return misuse{errors.New("usage: push " + fileUsage["push"])}
	case c.limit > 0 && !c.streams():
		return misuse{errors.New("--for goes only with watch and events")}
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	if c.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.limit)
		defer cancel()
	}
	p, err := openPayloads(c, s.stdout)
	if err != nil {
		return err
	}
	defer p.close()
	request := p.request()
	request.Event = func(event json.RawMessage) error { return s.printEvent(c.name, event) }

	result, err := s.client.Do(ctx, request)
	p.bar.Close()
	if errors.Is(err, ctl.ErrDisconnected) {
		s.disconnect()
	}
	switch {
	case c.streams() && ctx.Err() != nil: // that is how a stream ends
		return nil
	case errors.Is(err, ctl.ErrNoOut):
		return misuse{fmt.Errorf("%s sends data, which is not for a terminal: give --out FILE, or redirect the output", c.name)}
	case err != nil:
		return err
	}
	if sent, err := p.finish(s.stderr); sent || err != nil {
		return err
	}
	return s.printResult(c.name, result)
}
