package index

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/release"
)

// maxNameLength bounds names and paths, in bytes. S3's keys end at a quarter of it.
const maxNameLength = 4096

// readFields stores each member of an object where field says. field sees the key
// in lower case with no separators, so "concrete-asset" and "ConcreteAsset" are
// one. Members for which it returns nil go to other, if that is not nil.
func readFields(object jsontext.Value, field func(key []byte) *jsontext.Value, other func(name, value jsontext.Value)) error {
	if !object.IsObject() {
		return object.Errorf("want an object in braces, not %.40s", object.Raw())
	}
	key := make([]byte, 0, 32)
	for name, value := range object.Members() {
		key = key[:0]
		for _, c := range lean.NFKC.Bytes(name.Bytes()) { // an input method may have left it in full-width letters
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			if c != '-' && c != '_' && c != ' ' {
				key = append(key, c)
			}
		}
		switch target := field(key); {
		case target == nil:
			if other != nil {
				other(name, value)
			}
		case target.Exists() && !bytes.Equal(target.Bytes(), value.Bytes()):
			return name.Errorf("%q is given twice, with different values", name.Text())
		default:
			*target = value
		}
	}
	return nil
}

// Normalize returns the spelling in which an index holds a concept's or a bundle's
// name: in NFC, with slashes for backslashes, and without spaces or a slash before it.
// Lookups accept any spelling.
func Normalize(name string) string {
	name = strings.ReplaceAll(strings.TrimSpace(name), `\`, "/")
	for strings.HasPrefix(name, "/") || strings.HasPrefix(name, "./") {
		name = name[1:]
	}
	return lean.NFC.String(name)
}

// readText returns a string or a number as text.
func readText(v jsontext.Value, what string) (string, error) {
	if v.IsArray() || v.IsObject() || !v.Exists() {
		return "", v.Errorf("%s must be text in quotes, not %.40s", what, v.Raw())
	}
	if len(v.Raw()) > 6*maxNameLength || len(v.Bytes()) > maxNameLength {
		return "", v.Errorf("%s is longer than the limit of %d bytes", what, maxNameLength)
	}
	return v.Text(), nil
}

// readName returns the normal form of a typed name.
func readName(v jsontext.Value, what string) (string, error) {
	text, err := readText(v, what)
	if err != nil {
		return "", err
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", v.Errorf(`%s %q holds a control character: in JSON, write each \ as \\ or as /`, what, text)
	}
	name := Normalize(text)
	if name == "" {
		return "", v.Errorf("%s is empty", what)
	}
	return name, nil
}

// readObject returns the size and digest that an entry states, if any.
func readObject(size, sha256 jsontext.Value) (release.Object, error) {
	o := release.Object{Size: -1}
	if size.Exists() && len(size.Bytes()) > 0 {
		var err error
		if o.Size, err = parseSize(size); err != nil {
			return o, size.Errorf("%w", err)
		}
	}
	if sha256.Exists() && len(sha256.Bytes()) > 0 {
		text := sha256.Bytes()
		if prefix := []byte("sha256:"); len(text) > len(prefix) && bytes.EqualFold(text[:len(prefix)], prefix) {
			text = text[len(prefix):]
		}
		if err := o.SHA256.UnmarshalText(text); err != nil {
			return o, sha256.Errorf("%w", err)
		}
		if o.SHA256 == (release.Digest{}) {
			return o, sha256.Errorf("the sha256 is all zeros: give the file's hash, or leave the key out")
		}
	}
	return o, nil
}

func parseSize(v jsontext.Value) (int64, error) {
	text := v.Text()
	n, err := strconv.ParseInt(text, 10, 64)
	// Some programs write every number as 812004.0 or 8.12004e5. In quotes, "1.000"
	// is as likely to mean a thousand.
	if err != nil && !v.IsString() {
		if f, floatErr := strconv.ParseFloat(text, 64); floatErr == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			n, err = int64(f), nil
		}
	}
	if err != nil || n < 0 {
		return 0, fmt.Errorf("size %.40q is not a whole number of bytes", text)
	}
	return n, nil
}
