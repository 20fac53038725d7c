package ctlcmd

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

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
