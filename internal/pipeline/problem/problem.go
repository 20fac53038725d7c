// Package problem describes what is wrong with a user's input, so that one run
// can report all of it.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/base/units"
)

// A Problem is one fault in one file.
type Problem struct {
	File    string `json:"file,omitempty"` // relative to the source folder; may be empty
	Line    int    `json:"line,omitempty"` // 0 if there is none
	Message string `json:"message"`
	Warning bool   `json:"warning"` // it does not stop a build
}

// String returns the problem as compilers print theirs.
func (p Problem) String() string {
	var b strings.Builder
	if p.File != "" {
		if !utf8.ValidString(p.File) || strings.ContainsFunc(p.File, unicode.IsControl) {
			p.File = strconv.Quote(p.File)
		}
		b.WriteString(p.File)
		if p.Line > 0 {
			fmt.Fprintf(&b, ":%d", p.Line)
		}
		b.WriteString(": ")
	}
	if p.Warning {
		b.WriteString("warning: ")
	}
	return b.String() + p.Message
}

// A List is the problems of one run. As an error, it prints its [List.Lines].
type List []Problem

// Add appends a problem that stops a build.
func (l *List) Add(file string, line int, format string, args ...any) {
	*l = append(*l, Problem{File: file, Line: line, Message: fmt.Sprintf(format, args...)})
}

// Warn appends a warning.
func (l *List) Warn(file string, line int, format string, args ...any) {
	*l = append(*l, Problem{File: file, Line: line, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Sorted returns the problems in order of file and line, each once.
func (l List) Sorted() List {
	sorted := slices.Clone(l)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}

// Err returns the problems that are not warnings, as a List, or nil.
func (l List) Err() error {
	faults := slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return p.Warning })
	if len(faults) == 0 {
		return nil
	}
	return faults
}

// ErrorsFirst returns the problems with the warnings at the end.
func (l List) ErrorsFirst() List {
	isWarning := func(p Problem) bool { return p.Warning }
	faults := slices.DeleteFunc(slices.Clone(l), isWarning)
	return append(faults, slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return !isWarning(p) })...)
}

// One mistake can give a problem in every file. What is printed stays within about a screen
// of problems, each with room for the last words of a generator.
const (
	maxPrinted = 20
	maxText    = 2500 // characters
)

// Lines returns the list as it is printed anywhere: the first problems, errors before
// warnings, and then how many more there are.
func (l List) Lines() (lines []string) {
	for i, p := range l.ErrorsFirst() {
		if i == maxPrinted {
			return append(lines, fmt.Sprintf("and %d more", len(l)-i))
		}
		text := p.String()
		if utf8.RuneCountInString(text) > maxText {
			text = fmt.Sprintf("%.*s...", maxText, text)
		}
		lines = append(lines, text)
	}
	return lines
}

func (l List) Error() string {
	return strings.Join(append([]string{units.Count(len(l), "problem") + ":"}, l.Lines()...), "\n")
}
