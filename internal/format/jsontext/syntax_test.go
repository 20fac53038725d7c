package jsontext

import (
	"strings"
	"testing"
)

func TestCommentsAndTrailingCommasBecomeSpaces(t *testing.T) {
	for text, want := range map[string]string{
		`[1,]`:                    `[1 ]`,
		`{"a":[{},],}`:            `{"a":[{} ] }`,
		"[1, // é\n]":             "[1       \n]",
		"[1, // a\r2]":            "[1,     \r2]",
		"/* a */[1/*,\n*/,2]// b": "[1   \n  ,2]",
		`["//", "\"/*,]",]`:       `["//", "\"/*,]" ]`,
	} {
		typed := []byte(text)
		if v, err := Parse(typed); err != nil || string(v.Raw()) != want || string(typed) != text {
			t.Errorf("%q became %q, %v", text, standardize([]byte(text)), err)
		}
	}
}

func TestASyntaxErrorGivesItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		`[,]`:              "line 1, column 2: invalid character ','",
		`[1,,]`:            "line 1, column 4: invalid character ','",
		`{"a":,}`:          "line 1, column 7: invalid character '}'",
		"/*\n*/[1 2]":      "line 2, column 6: invalid character '2'",
		"[1/2]":            "line 1, column 3: invalid character '/'",
		"[1 /* never ends": "unexpected EOF",
		"// nothing":       "unexpected EOF",
		`["a\icon"]`:       `write each \ as \\`,
		`["a\ui"]`:         `write each \ as \\`,
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
