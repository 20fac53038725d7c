package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

// standardize returns a copy of text with spaces for its comments and trailing commas, which
// leaves offsets as they are. A library for this would add 300 kB to a game in a browser.
func standardize(text []byte) []byte {
	text = bytes.Clone(text)
	comma, last := -1, byte(',') // last is the latest byte that is neither space nor comment
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c <= ' ':
		case c == '/' && skipComment(text, i) > i+1:
			for end := skipComment(text, i); i < end; i++ {
				if text[i] != '\n' && text[i] != '\r' {
					text[i] = ' '
				}
			}
			i--
		default:
			if comma >= 0 && (c == ']' || c == '}') {
				text[comma] = ' '
			}
			comma = -1
			if c == ',' && !strings.ContainsRune("[{,", rune(last)) {
				comma = i
			} else if c == '"' {
				i = skipString(text, i) - 1
			}
			last = c
		}
	}
	return text
}

// syntaxError says where and why text is not standard JSON, or returns nil.
func syntaxError(text []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{}))
	if !ok {
		return nil
	}
	message, at := syntax.Error(), int(syntax.Offset)-1
	switch {
	case strings.Contains(message, "end of JSON input"):
		message = "unexpected EOF: the file is truncated, or a bracket is missing"
	case strings.Contains(message, "escape"):
		message += `: in JSON, write each \ as \\ or as /`
	}
	column := at - bytes.LastIndexAny(text[:at], "\r\n")
	return fmt.Errorf("line %d, column %d: %s", textfile.Line(text, at), column, message)
}
