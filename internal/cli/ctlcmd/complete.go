package ctlcmd

import (
	"context"
	"strings"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
)

// complete extends the last word of a line as far as what may stand there agrees.
func (s *session) complete(ctx context.Context, line string) string {
	cut := strings.LastIndexByte(line, ' ') + 1
	before, err := split(line[:cut])
	if s.client == nil || err != nil {
		return line
	}
	return line[:cut] + extend(line[cut:], s.choices(ctx, before, line[cut:]))
}

// choices returns what may follow some words. A game's own command is offered concepts.
func (s *session) choices(ctx context.Context, before []string, prefix string) []string {
	switch strings.Join(before, " ") {
	case "", "help":
		return s.commandNames(ctx)
	case "list":
		return []string{"concepts", "loaded", "bundles", "downloads", "overrides", "objects", "held", "used", "unused"}
	case "hold", "read", "watch":
		return []string{"concept", "download", "object"}
	case "offline":
		return []string{"on", "off"}
	case "hold object", "read object", "watch object", "list objects":
		return listNames(ctx, s.client, "objects", prefix, func(name string) string { return name })
	case "list bundles", "evict --bundle":
		return listNames(ctx, s.client, "bundles", prefix, func(b protocol.Bundle) string { return b.Bundle })
	}
	switch before[0] {
	case "arm", "date", "drop", "help", "offline", "profile", "refresh", "status", "throttle", "trace":
		return nil
	case "push", "pull":
		if len(before) > 1 { // a file
			return nil
		}
	}
	return listNames(ctx, s.client, "concepts", prefix, func(c protocol.Concept) string { return c.Concept })
}

func (s *session) commandNames(ctx context.Context) (names []string) {
	rows, _ := ctl.Call[[]protocol.Help](ctx, s.client, "help") // a failure completes nothing
	for _, row := range rows {
		names = append(names, row.Command)
	}
	return names
}

// listNames returns all the names of a kind that have a prefix, or none.
func listNames[Row any](ctx context.Context, c *ctl.Client, kind, prefix string, name func(Row) string) (names []string) {
	if list, err := ctl.Call[protocol.List[Row]](ctx, c, "list", kind, prefix); err == nil && !list.More {
		for _, row := range list.Rows {
			names = append(names, name(row))
		}
	}
	return names
}

func extend(word string, names []string) string {
	common, matches := "", 0
	for _, name := range names {
		if !strings.HasPrefix(name, word) || escape(name) != name {
			continue
		}
		matches++
		if matches == 1 {
			common = name
		}
		for !strings.HasPrefix(name, common) {
			common = common[:len(common)-1]
		}
	}
	switch {
	case matches == 0:
		return word
	case matches > 1:
		common, _, _ = strings.Cut(strings.ToValidUTF8(common, ""), " ")
		return common
	}
	if words, err := split(common); err != nil || len(words) != 1 || words[0] != common {
		common = `"` + strings.ReplaceAll(common, `"`, `""`) + `"`
	}
	return common + " "
}
