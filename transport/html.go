package transport

import (
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

// sniffLimit is how far to look for the first tag, past white space and comments.
const sniffLimit = 4096

// Tags that open a page under any Content-Type, and tags that do when the host also says text/html.
// The type alone is not enough, as some hosts give it to every extension that they do not know.
var (
	pageTags     = []string{"!doctype html", "html"}
	fragmentTags = []string{
		"a", "b", "body", "br", "center", "div", "form", "h1", "h2", "h3", "h4", "head", "header", "hr", "iframe", "img",
		"link", "main", "meta", "nav", "noscript", "p", "pre", "script", "section", "span", "style", "table", "title", "ul",
	}
)

// binaryExtensions are those of formats that never start with text.
var binaryExtensions = []string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".ogg", ".mp3", ".wav", ".flac", ".mp4", ".webm", ".ttf", ".otf", ".zip"}

// sniffHTML reads no more than it needs to tell whether r is a web page, and returns what it read.
func sniffHTML(r io.Reader, contentType, name string) (head []byte, html bool, err error) {
	contentType = strings.ToLower(strings.TrimSpace(contentType))
	labelled := strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/xhtml")
	if labelled && slices.Contains(binaryExtensions, strings.ToLower(path.Ext(name))) {
		head, err = io.ReadAll(io.LimitReader(r, 512))
		return head, !slices.ContainsFunc(head, isBinary), err
	}
	head = make([]byte, 0, 512)
	for len(head) < sniffLimit {
		head = slices.Grow(head, 256)
		n, err := r.Read(head[len(head):cap(head)])
		head = head[:len(head)+n]
		if tag, known := firstTag(head); known {
			return head, slices.Contains(pageTags, tag) || labelled && slices.Contains(fragmentTags, tag), nil
		}
		if errors.Is(err, io.EOF) {
			return head, false, nil
		} else if err != nil {
			return nil, false, err
		}
	}
	return head, labelled, nil
}

// isBinary reports a control character that text does not contain.
func isBinary(c byte) bool { return c < ' ' && !strings.ContainsRune("\t\n\f\r\x1b", rune(c)) }

// firstTag returns the name of the tag that text opens with, in lower case, or "" if it is not
// markup. It reports false if more text is needed.
func firstTag(text []byte) (tag string, known bool) {
	const bom, space = "\xef\xbb\xbf", " \t\r\n\f"
	if strings.HasPrefix(bom, string(text[:min(len(text), len(bom)+1)])) {
		return "", false
	}
	text = bytes.TrimPrefix(text, []byte(bom))
	for found := true; found; {
		text = bytes.TrimLeft(text, space)
		switch {
		case len(text) == 0:
			return "", false
		case text[0] != '<':
			return "", true
		case bytes.HasPrefix(text, []byte("<!--")):
			_, text, found = bytes.Cut(text, []byte("-->"))
		case bytes.HasPrefix(text, []byte("<?")):
			_, text, found = bytes.Cut(text, []byte(">"))
		default:
			inside, _, closed := bytes.Cut(text[1:], []byte(">"))
			words := strings.Fields(strings.ToLower(strings.TrimSuffix(string(inside), "/")))
			switch {
			case !closed && len(words) < 3:
				return "", false
			case len(words) == 0:
				return "", true
			case words[0] == "!doctype" && len(words) > 1:
				return words[0] + " " + words[1], true
			}
			return words[0], true
		}
	}
	return "", false
}
