package ctlcmd

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A command is one line of a script, or the command line.
type command struct {
	name    string
	args    []string
	in, out string        // files for payloads
	limit   time.Duration // how long to follow events
	line    int
}

// closers gives the quote that ends each that opens. Word processors and chat programs
// make the curled ones.
var closers = map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’', '„': '“'}

// split cuts a line into words. A quote counts only at the start of a word or after "=", and
// a backslash never does, so that king's.png and C:\art need no thought. Within quotes, two
// of them stand for one. A word that starts with "#" starts a comment.
func split(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeftFunc(line, isGap)
		if line == "" || line[0] == '#' {
			return words, nil
		}
		var word strings.Builder
		for mayQuote := true; line != ""; {
			r, size := utf8.DecodeRuneInString(line)
			if unicode.IsSpace(r) {
				break
			}
			line = line[size:]
			closer, opens := closers[r]
			if !opens || !mayQuote {
				word.WriteRune(r)
				mayQuote = r == '='
				continue
			}
			for mayQuote = false; ; word.WriteRune(closer) {
				text, rest, closed := strings.Cut(line, string(closer))
				if !closed {
					return nil, fmt.Errorf("the quote %c is never closed", r)
				}
				word.WriteString(text)
				var doubled bool
				line, doubled = strings.CutPrefix(rest, string(closer))
				if !doubled {
					break
				}
			}
		}
		words = append(words, word.String())
	}
}

// isGap also takes the invisible characters that come with pasted or joined files.
func isGap(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a' }

// A flagFinder returns a flag's value when it is given none, if it needs none, and its
// setter. The setter is nil for a flag that is not ours.
type flagFinder func(name string) (implied string, set func(string) error)

// takeFlags sets our own flags wherever they stand before "--", and returns the other words.
func takeFlags(words []string, find flagFinder) (rest []string, err error) {
	for i := 0; i < len(words); i++ {
		if words[i] == "--" {
			return append(rest, words[i+1:]...), nil
		}
		flag, isFlag := strings.CutPrefix(words[i], "--")
		name, value, hasValue := strings.Cut(flag, "=")
		implied, set := find(name)
		switch {
		case !isFlag || set == nil:
			rest = append(rest, words[i])
			continue
		case hasValue:
		case implied != "":
			value = implied
		case i+1 == len(words):
			return nil, fmt.Errorf("--%s needs a value", name)
		default:
			i++
			value = words[i]
		}
		if err := set(value); err != nil {
			return nil, fmt.Errorf("--%s: %w", name, err)
		}
	}
	return rest, nil
}

// parse reads one line. The command's name is empty if the line has none.
func parse(line string) (c command, err error) {
	words, err := split(line)
	if err != nil || len(words) == 0 {
		return c, err
	}
	setters := map[string]func(string) error{
		"in":  func(file string) error { c.in = file; return nil },
		"out": func(file string) error { c.out = file; return nil },
		"for": func(text string) (err error) {
			c.limit, err = time.ParseDuration(text)
			if err != nil || c.limit <= 0 {
				return fmt.Errorf("%q is not a time such as 10s", text)
			}
			return nil
		},
	}
	if words, err = takeFlags(words, func(name string) (string, func(string) error) { return "", setters[name] }); err != nil {
		return c, err
	}
	if len(words) == 0 || words[0] == "" {
		return c, errors.New("the line has no command")
	}
	c.name, c.args = words[0], words[1:]
	return c, nil
}

// takeFile moves the FILE of push, pull and trace to where --in or --out would have put it.
func (c *command) takeFile() {
	last := len(c.args) - 1
	switch {
	case c.name == "push" && last == 1 && c.in == "":
		c.in, c.args = c.args[last], c.args[:last]
	case (c.name == "pull" && last == 1 || c.name == "trace" && last == 0) && c.out == "":
		c.out, c.args = c.args[last], c.args[:last]
	}
}

// fileUsage is how the commands that takeFile knows are typed.
var fileUsage = map[string]string{"push": "CONCEPT FILE", "pull": "CONCEPT [FILE]", "trace": "[FILE]"}

func (c command) quits() bool { return c.name == "quit" || c.name == "exit" }

func (c command) streams() bool { return c.name == "watch" || c.name == "events" }
