package console

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/console/protocol"
)

// An entry is a factory that is also told which call it works for.
type entry struct {
	usage, help string
	make        func(*call) (Command, error)
}

// builtIn returns the entry of a built-in command. None runs in Update: they use only the
// loader, which is safe for concurrent use and swaps the game's values in Update by itself.
// So they work while the game is paused.
func builtIn(usage, help string, run func(*call) Answer) entry {
	return entry{usage, help, func(c *call) (Command, error) {
		return InBackground(func(context.Context) Answer { return run(c) }), nil
	}}
}

// toolWords are commands of satchel ctl itself, which never reach a game.
var toolWords = []string{"games", "quit", "exit"}

func commandTable(own map[string]Factory) (map[string]entry, error) {
	table := map[string]entry{
		"help":    builtIn("[COMMAND]", "List the commands", (*call).help),
		"status":  builtIn("", "Show the profile, index, counters, cache use and bandwidth limit", (*call).status),
		"list":    builtIn("[KIND] [PREFIX] [--limit N]", "List "+listKinds, (*call).list),
		"explain": builtIn("CONCEPT", "Say which variant the game gets, and why", (*call).explain),
		"events":  builtIn("[PREFIX]", "Show recent requests, and follow new ones", (*call).events),
		"trace":   builtIn("", "Send a diagnostics trace", (*call).trace),

		"load":   builtIn("CONCEPT...", "Download concepts and keep them open", (*call).load),
		"unload": builtIn("CONCEPT...", "Undo load", (*call).unload),
		"reload": builtIn("CONCEPT...", "Decode concepts again in every scope", (*call).reload),
		"push":   builtIn("CONCEPT", "Override a concept with a file, for this run", (*call).push),
		"revert": builtIn("[CONCEPT...]", "End those overrides, or all", (*call).revert),
		"pull":   builtIn("CONCEPT", "Send the bytes that the game gets", (*call).pull),
		"evict":  builtIn("CONCEPT...", "Delete concepts, --bundle NAME... or --all from the cache", (*call).evict),

		"profile":  builtIn("[NAME=VALUE...]", "Show the profile, or set language, quality or any variable", (*call).profile),
		"arm":      builtIn("VARIABLE [ARM]", "Force an arm of an A/B split, or stop forcing it", (*call).arm),
		"date":     builtIn("DATE|now", "Force the date for which windows are judged", (*call).date),
		"offline":  builtIn("[on|off]", "Act as if there were no network", (*call).offline),
		"throttle": builtIn("RATE [UNIT]", "Limit all but urgent downloads, or with off lift the limit", (*call).throttle),
		"refresh":  builtIn("", "Fetch the index now", (*call).refresh),

		"hold":  builtIn("concept|download|object NAME", "Get a handle to an item", (*call).hold),
		"read":  builtIn("ITEM...", "Show the value of a handle, or of KIND NAME", (*call).read),
		"watch": builtIn("ITEM...", "Follow the values of handles, or of KIND NAME", (*call).watch),
		"drop":  builtIn("HANDLE...", "Give handles up", (*call).drop),
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		f := own[name]
		switch _, taken := table[name]; {
		case taken || slices.Contains(toolWords, name):
			return nil, fmt.Errorf("the command %q is built in: give the game's another name", name)
		case name == "" || name[0] == '-' || name[0] == '#' || strings.ContainsFunc(name, unicode.IsSpace):
			return nil, fmt.Errorf("%q cannot name a command: want one word", name)
		case f.New == nil:
			return nil, fmt.Errorf("the command %q has no New", name)
		}
		table[name] = entry{f.Usage, f.Help, func(c *call) (Command, error) { return f.New(c.Args) }}
	}
	return table, nil
}

// arity returns how many arguments a usage line allows. Words in brackets are optional.
func arity(usage string) (least, most int) {
	depth := 0
	for word := range strings.FieldsSeq(usage) {
		if depth == 0 && word[0] != '[' && word != "..." {
			least++
		}
		most++
		depth += strings.Count(word, "[") - strings.Count(word, "]")
	}
	if strings.Contains(usage, "...") {
		most = math.MaxInt
	}
	return least, most
}

func (s *Server) lookUp(name string) (entry, error) {
	e, ok := s.commands[name]
	if !ok {
		return e, protocol.Errorf(protocol.UnknownCommand, "the game has no command %q: help lists those that it has", name)
	}
	return e, nil
}

// misused answers that the arguments are wrong.
func (c *call) misused(format string, args ...any) Answer {
	return Failed(protocol.Errorf(protocol.Usage, "%s (usage: %s)", fmt.Sprintf(format, args...), strings.TrimSpace(c.Name+" "+c.server.commands[c.Name].usage)))
}

func (c *call) help() Answer {
	names := c.Args
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(c.server.commands))
	}
	var rows []protocol.Help
	for _, name := range names {
		e, err := c.server.lookUp(name)
		if err != nil {
			return Failed(err)
		}
		rows = append(rows, protocol.Help{Command: name, Usage: e.usage, Help: e.help})
	}
	return Succeeded(rows)
}
