package ctlcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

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
	_, err := fmt.Fprint(s.stdout, escapeLines(e.String()))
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

// steers reports whether a character could move a terminal's cursor or reorder its text.
func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// respell returns text in which each character that steers is written as spell says.
func respell(text string, spell func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if steers(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// escape makes text from the game safe for one line of a terminal.
func escape(text string) string {
	return respell(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// escapeLines is like escape, but keeps line breaks.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	return strings.Join(lines, "\n")
}

// escapeJSON makes compact JSON safe for a terminal without changing its value. No
// character that steers needs more than the four digits of a JSON escape.
func escapeJSON(compact string) string {
	return respell(compact, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}
