package config

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// languageShape finds a language inside a file name, where no slash marks its ends.
const languageShape = `[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_](?:[A-Z]{2}|[0-9]{3})|-[a-z]{2})?(?:@[a-z]+)?`

// A Pattern is a glob that may hold variables. One without wildcards also matches
// everything in the folder of that name. It is safe for concurrent use.
type Pattern struct {
	Line int // in the manifest

	text     string
	prefix   string         // what every match starts with
	re       *regexp.Regexp // nil if text has no wildcard
	captures []string       // of each group: "*", "**" or a variable's name
}

var (
	patternToken = regexp.MustCompile(`\*\*/|\*\*|\*|\?|\[[!^]?[^\]/]+\]|\{[^{}]*\}|<[A-Za-z][\w-]*>|[{}]`)
	nameWildcard = regexp.MustCompile(`\*\*/?|\*`)
)

// Compile reads a pattern whose variables have the manifest's values.
func (m *Manifest) Compile(text string) (*Pattern, error) {
	if text = cleanPath(text); strings.HasSuffix(text, "/") {
		text += "**"
	}
	if err := CheckName(text); err != nil {
		return nil, err
	}
	p := &Pattern{text: text}
	tokens := patternToken.FindAllStringIndex(text, -1)
	if tokens == nil {
		return p, nil
	}
	p.prefix = text[:tokens[0][0]]
	expr, last := "^", 0
	for _, at := range tokens {
		wholeSegment := (at[0] == 0 || text[at[0]-1] == '/') && (at[1] == len(text) || text[at[1]] == '/')
		part, err := p.translate(m, text[at[0]:at[1]], wholeSegment)
		if err != nil {
			return nil, err
		}
		expr += regexp.QuoteMeta(text[last:at[0]]) + part
		last = at[1]
	}
	var err error
	if p.re, err = regexp.Compile(expr + regexp.QuoteMeta(text[last:]) + "$"); err != nil {
		return nil, errors.New("a [range] in the pattern is not valid")
	}
	return p, nil
}

// translate returns the regular expression for one wildcard.
func (p *Pattern) translate(m *Manifest, token string, wholeSegment bool) (string, error) {
	capture := func(name, expr string) (string, error) {
		p.captures = append(p.captures, name)
		return "(" + expr + ")", nil
	}
	switch token {
	case "**/":
		return capture("**", `(?:[^/]+/)*`)
	case "**":
		return capture("**", `.*`)
	case "*":
		return capture("*", `[^/]*`)
	case "?":
		return `[^/]`, nil
	case "{", "}":
		return "", errors.New("a brace has no partner: write {variable} or {this,that}, or [{] for the brace itself")
	}
	inner := token[1 : len(token)-1]
	if token[0] == '[' {
		if len(inner) > 1 && (inner[0] == '!' || inner[0] == '^') {
			return "[^" + regexp.QuoteMeta(inner[1:]) + "/]", nil
		}
		return "[" + regexp.QuoteMeta(inner) + "]", nil
	}
	if strings.Contains(inner, ",") {
		if strings.ContainsAny(inner, "*?") {
			return "", errors.New("{this,that} cannot hold wildcards: list several patterns")
		}
		return "(?:" + anyOf(strings.Split(inner, ",")) + ")", nil
	}
	name := urlpath.VariableName(inner)
	if !variableName.MatchString(name) {
		return "", fmt.Errorf("%s is not a variable: use letters, digits, - and _", token)
	}
	if slices.Contains(p.captures, name) {
		return capture(name, `[^/]+`) // Match compares it with the first
	}
	switch values := m.Values(name); {
	case len(values) > 0 && (!wholeSegment || name == release.Quality):
		return capture(name, anyOf(values))
	case name == release.Language && !wholeSegment:
		return capture(name, languageShape)
	}
	return capture(name, `[^/]+`)
}

func anyOf(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(strings.TrimSpace(word))
	}
	return strings.Join(quoted, "|")
}

func (p *Pattern) String() string { return p.text }

// Literal reports whether the pattern has no wildcard or variable.
func (p *Pattern) Literal() bool { return p.re == nil }

// Names reports whether the pattern is that very path.
func (p *Pattern) Names(path string) bool { return p.re == nil && p.text == path }

// Variables returns the names of the pattern's variables.
func (p *Pattern) Variables() []string {
	return slices.DeleteFunc(slices.Clone(p.captures), func(name string) bool { return name[0] == '*' })
}

// Matches reports whether the pattern matches a path.
func (p *Pattern) Matches(path string) bool {
	if p.re == nil {
		rest, ok := strings.CutPrefix(path, p.text)
		return ok && (rest == "" || rest[0] == '/')
	}
	return strings.HasPrefix(path, p.prefix) && p.re.MatchString(path)
}

// A Match is a path that a pattern matched.
type Match struct {
	When     map[string]string // the variables' values; nil if there are none
	Template string            // the path with {variables} in place of their values

	plain     string              // the path without them
	wildcards map[string][]string // what each * and each ** matched
}

// Match returns what the pattern's parts stand for in a path.
func (p *Pattern) Match(path string) (Match, bool) {
	m := Match{Template: path, plain: path}
	if !p.Matches(path) {
		return m, false
	}
	if p.re == nil {
		return m, true
	}
	at := p.re.FindStringSubmatchIndex(path)[2:]
	m.wildcards = map[string][]string{}
	for i, name := range slices.Backward(p.captures) {
		start, end := at[2*i], at[2*i+1]
		value := path[start:end]
		if name[0] == '*' {
			m.wildcards[name] = slices.Insert(m.wildcards[name], 0, value)
			continue
		}
		if other, ok := m.When[name]; ok && other != value {
			return m, false
		}
		if m.When == nil {
			m.When = map[string]string{}
		}
		m.When[name] = value
		m.Template = m.Template[:start] + "{" + name + "}" + m.Template[end:]
		m.plain = m.plain[:start] + "\x00" + m.plain[end:]
	}
	m.plain = dropMarks(m.plain)
	return m, true
}

// dropMarks removes each NUL from a path, along with one separator beside it.
func dropMarks(path string) string {
	for {
		before, after, found := strings.Cut(path, "\x00")
		if !found {
			return path
		}
		startsSegment := before == "" || strings.HasSuffix(before, "/")
		switch {
		case startsSegment && after != "" && (strings.IndexByte("/_- ", after[0]) >= 0 || after[0] == '.' && strings.Count(after, ".") > 1):
			after = after[1:]
		case before != "" && strings.IndexByte("/._-@ ", before[len(before)-1]) >= 0:
			before = before[:len(before)-1]
		}
		path = before + after
	}
}

// Name returns the concept's name: concept, with each * and ** replaced in turn by
// what the pattern's matched, or if that is empty, the path without its variables.
func (m Match) Name(concept string) string {
	if concept == "" {
		return m.plain
	}
	used := map[string]int{}
	return nameWildcard.ReplaceAllStringFunc(concept, func(token string) string {
		kind, slash := strings.CutSuffix(token, "/")
		value := strings.TrimSuffix(m.wildcards[kind][used[kind]], "/")
		used[kind]++
		if slash && value != "" {
			value += "/"
		}
		return value
	})
}

// canName reports why the pattern's matches cannot fill in a concept's name.
func (p *Pattern) canName(concept string) error {
	if strings.ContainsAny(concept, "{}") {
		return errors.New("a concept is the same for every variant, so its name cannot hold a variable")
	}
	left := slices.Clone(p.captures)
	for _, token := range nameWildcard.FindAllString(concept, -1) {
		kind := strings.TrimSuffix(token, "/")
		i := slices.Index(left, kind)
		if i < 0 {
			return fmt.Errorf("it has more %s than %q has", kind, p)
		}
		left = slices.Delete(left, i, i+1)
	}
	return nil
}

// maxNameLength bounds a name or a pattern, in bytes.
const maxNameLength = 1024

// TOML reads the \n of "maps\new.tmx" as a line end. No name holds a control
// character, so the backslash must have been a separator.
var separators = strings.NewReplacer(`\`, "/", "\b", "/b", "\t", "/t", "\n", "/n", "\f", "/f", "\r", "/r")

// cleanPath returns a path as it was meant: with slashes, in NFC, and relative.
func cleanPath(text string) string {
	text = norm.NFC.String(separators.Replace(text))
	for strings.Contains(text, "//") {
		text = strings.ReplaceAll(text, "//", "/")
	}
	return strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/")
}

// CheckName reports what keeps a name from being that of a concept or a bundle.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("it cannot be empty")
	case len(name) > maxNameLength:
		return fmt.Errorf("the name is longer than the limit of %d bytes", maxNameLength)
	case name == "." || !fs.ValidPath(name):
		return errors.New(`a name must be valid UTF-8, and no part of it may be empty, "." or ".."`)
	case strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return errors.New("a name cannot hold a backslash or a control character")
	}
	return nil
}
