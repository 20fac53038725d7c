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
	File    string // relative to the source folder; may be empty
	Line    int    // 0 if there is none
	Message string
	Warning bool // it does not stop a build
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

// A List is the problems of one run. As an error, it prints one on each line.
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

func (l List) Error() string {
	var b strings.Builder
	b.WriteString(units.Count(len(l), "problem") + ":")
	for _, p := range l {
		b.WriteString("\n" + p.String())
	}
	return b.String()
}
