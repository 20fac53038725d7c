package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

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
