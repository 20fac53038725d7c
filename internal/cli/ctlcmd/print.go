package ctlcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/console/protocol"
)

const clock = "15:04:05.000"

func (s *session) printJSON(data json.RawMessage) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	_, err := fmt.Fprintln(s.stdout, escapeJSON(compact.String()))
	return err
}

func (s *session) printResult(name string, result json.RawMessage) error {
	if s.json {
		return s.printJSON(result)
	}
	v, err := decodeValue(result)
	if err != nil {
		return err
	}
	switch name {
	case "explain":
		return s.printExplanation(result)
	case "help":
		return s.printHelp(result)
	case "status", "load", "reload", "push", "evict", "list":
		v = v.withSizes()
	}
	if name == "list" {
		if v.member("more").text == "true" {
			defer fmt.Fprintln(s.stderr, "There are more: give a prefix, or a higher --limit.")
		}
		v = v.member("rows")
	}
	if v.bracket == '[' && len(v.children) == 0 {
		fmt.Fprintln(s.stderr, cmp.Or(emptyNotes[name], "There are none."))
	}
	return v.writeTable(s.stdout)
}

var emptyNotes = map[string]string{"games": "No game is listening.", "reload": "No scope holds that, so nothing was decoded."}

func (s *session) printExplanation(result json.RawMessage) error {
	var e protocol.Explanation
	if err := json.Unmarshal(result, &e); err != nil {
		return err
	}
	text := e.String()
	if e.Overridden {
		text += "  overridden: the game gets a pushed file instead, until revert\n"
	}
	_, err := fmt.Fprint(s.stdout, escapeLines(text))
	return err
}

func (s *session) printHelp(result json.RawMessage) error {
	var rows []protocol.Help
	if err := json.Unmarshal(result, &rows); err != nil {
		return err
	}
	table := value{bracket: '{'}
	for _, row := range rows {
		usage := row.Command + " " + cmp.Or(fileUsage[row.Command], row.Usage)
		table.children = append(table.children, value{key: escape(usage), text: escape(row.Help)})
	}
	return table.writeTable(s.stdout)
}

func (s *session) printEvent(name string, event json.RawMessage) error {
	if s.json {
		return s.printJSON(event)
	}
	describe := describeChange
	if name == "events" {
		describe = describeEvents
	}
	text, err := describe(event)
	if err == nil {
		_, err = fmt.Fprint(s.stdout, text)
	}
	return err
}

func describeEvents(event json.RawMessage) (string, error) {
	var batch protocol.Events
	err := json.Unmarshal(event, &batch)
	var b strings.Builder
	if batch.Lost > 0 {
		fmt.Fprintf(&b, "(%d events were lost: they came faster than they were read)\n", batch.Lost)
	}
	for _, e := range batch.Events {
		line := fmt.Sprintf("%s  %-11s  %s", e.Time.Local().Format(clock), e.Stage, e.Concept)
		if e.Source != "" {
			line += fmt.Sprintf("  %s from %s", units.Bytes(e.Bytes), e.Source)
		}
		if e.Shared {
			line += " (a shared download)"
		}
		if e.Fallback != nil {
			line += " (a fallback)"
		}
		fmt.Fprintln(&b, escape(strings.TrimSpace(line+"  "+e.Error)))
	}
	return b.String(), err
}

func describeChange(event json.RawMessage) (string, error) {
	v, err := decodeValue(event)
	text := v.member("value").inline()
	if problem := v.member("error").text; problem != "" {
		text = "error: " + problem
	}
	return fmt.Sprintf("%s  %s  %s\n", time.Now().Format(clock), v.member("name").text, text), err
}
