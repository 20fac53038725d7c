// Package urlpath turns a path or URL as people type it, with variables in it,
// into a URL reference.
//
// In a typed path, spaces, accents, "#", "+" and a lone "%" are part of the file's
// name; "%" and two hexadecimal digits is an escape; and "?" starts a query.
package urlpath

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/base/lean"
)

// A Lookup returns a variable's value, or "" if it has none.
type Lookup func(name string) string

// VariableName returns the one spelling of a variable's name.
func VariableName(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(lean.NFKC.String(name))); name {
	case "lang", "locale":
		return "language"
	case "clientversion", "client_version":
		return "client-version"
	}
	return name
}

// nextVariable finds the first {name} or <name>. It returns its bounds, or -1.
func nextVariable(s string) (start, end int, name string) {
	for start = 0; ; start++ {
		n := strings.IndexAny(s[start:], "{<")
		if n < 0 {
			return -1, -1, ""
		}
		start += n
		n = strings.IndexAny(s[start+1:], "{}<>")
		if n < 0 {
			return -1, -1, ""
		}
		end = start + n + 2
		// Each closing bracket is two code points after its opening one.
		if name = s[start+1 : end-1]; s[end-1] == s[start]+2 && isIdentifier(strings.TrimSpace(name)) {
			return start, end, VariableName(name)
		}
	}
}

func isIdentifier(s string) bool {
	// The length keeps a GUID in braces a file name.
	if s == "" || len(s) > 32 || !unicode.IsLetter(rune(s[0])) {
		return false
	}
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII || r == '.' || !unreserved(byte(r)) })
}

// Variables yields the names of the variables in a typed path.
func Variables(typed string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			start, end, name := nextVariable(typed)
			if start < 0 || !yield(name) {
				return
			}
			typed = typed[end:]
		}
	}
}

// splitHost returns the scheme and host of an absolute URL, and the rest.
func splitHost(typed string) (host, rest string) {
	before, after, found := strings.Cut(typed, "//")
	if !found || before != "" && (!strings.HasSuffix(before, ":") || strings.ContainsAny(before, "/?")) {
		return "", typed
	}
	n := strings.IndexAny(after, "/?")
	if n < 0 {
		n = len(after)
	}
	return typed[:len(before)+2+n], after[n:]
}

// IsAbsolute reports whether a typed path names a host.
func IsAbsolute(typed string) bool {
	host, _ := splitHost(typed)
	return host != ""
}

// Clean returns a typed path with slashes for backslashes, or says why it is no path.
func Clean(typed string) (string, error) {
	if strings.ContainsFunc(typed, unicode.IsControl) {
		return "", fmt.Errorf(`path %q holds a control character: in JSON, write each \ as \\ or as /`, typed)
	}
	typed = strings.ReplaceAll(strings.TrimSpace(typed), `\`, "/")
	host, _ := splitHost(typed)
	scheme, _, _ := strings.Cut(strings.ToLower(host), "//")
	switch {
	case typed == "":
		return "", fmt.Errorf("the path is empty")
	case strings.ContainsAny(host, "{<"):
		return "", fmt.Errorf("%q has a variable in its host: a variable may only be in the path or the query", host)
	case !slices.Contains([]string{"", "http:", "https:", "file:"}, scheme):
		return "", fmt.Errorf("%q is not an http, https or file URL", host)
	case len(typed) > 2 && typed[1:3] == ":/" && host == "":
		return "", fmt.Errorf("%q is on a local drive: give the path on the host", typed)
	}
	return typed, nil
}

// Expand returns the URL reference for a path that Clean returned. Each
// variable's value becomes part of one segment.
func Expand(typed string, lookup Lookup) (string, error) { return expand(typed, lookup, true) }

// Spellings returns Expand's result, and then the other references that the typist
// may have meant: accents in the other Unicode form, and escapes taken literally.
func Spellings(typed string, lookup Lookup) ([]string, error) {
	first, err := Expand(typed, lookup)
	if err != nil {
		return nil, err
	}
	all := []string{first}
	if !strings.ContainsFunc(typed, func(r rune) bool { return r == '%' || r > unicode.MaxASCII }) {
		return all, nil
	}
	add := func(ref string, err error) {
		if err == nil && !slices.Contains(all, ref) {
			all = append(all, ref)
		}
	}
	add(Expand(lean.NFC.String(typed), lookup))
	add(Expand(lean.NFD.String(typed), lookup))
	add(expand(typed, lookup, false))
	return all, nil
}

// Literal escapes the brackets in a file's name, so that it holds no variable.
func Literal(name string) string {
	if !strings.ContainsAny(name, "{<") {
		return name
	}
	return strings.NewReplacer("{", "%7B", "<", "%3C").Replace(name)
}

func expand(typed string, lookup Lookup, keepEscapes bool) (string, error) {
	host, rest := splitHost(typed)
	out := append(make([]byte, 0, len(typed)+16), host...)
	inQuery := false
	for {
		start, end, name := nextVariable(rest)
		if start < 0 {
			out, _ = appendTyped(out, rest, inQuery, keepEscapes)
			return string(out), nil
		}
		value := lookup(name)
		if err := CheckValue(name, value); err != nil {
			return "", err
		}
		out, inQuery = appendTyped(out, rest[:start], inQuery, keepEscapes)
		for i := range len(value) {
			out = appendByte(out, value[i], value[i] == '@')
		}
		rest = rest[end:]
	}
}

// CheckValue refuses a variable's value that cannot be one segment of a path.
// Escaping is not enough for dots, because servers decode before they resolve them.
func CheckValue(name, value string) error {
	if value == "" {
		return fmt.Errorf("the profile has no value for {%s}", name)
	}
	if strings.Contains(value, ".") {
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '/' || r == '\\' }) {
			if part == "." || part == ".." {
				return fmt.Errorf("%q cannot be the value of {%s}: it would leave its folder", value, name)
			}
		}
	}
	return nil
}

func appendTyped(out []byte, s string, inQuery, keepEscapes bool) ([]byte, bool) {
	for i := range len(s) {
		c := s[i]
		inQuery = inQuery || c == '?'
		// "+" is escaped in a path because S3 reads it as a space, and ":" because
		// in a first segment it would start a scheme.
		keep := strings.IndexByte("/@!$&'()*,;=", c) >= 0 || inQuery && strings.IndexByte("?+:", c) >= 0 ||
			c == ':' && slices.Contains(out, '/') ||
			c == '%' && (keepEscapes || inQuery) && i+2 < len(s) && isHex(s[i+1]) && isHex(s[i+2])
		out = appendByte(out, c, keep)
	}
	return out, inQuery
}

func appendByte(out []byte, c byte, keep bool) []byte {
	if keep || unreserved(c) {
		return append(out, c)
	}
	const digits = "0123456789ABCDEF"
	return append(out, '%', digits[c>>4], digits[c&15])
}

func unreserved(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' || c == '~'
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }
