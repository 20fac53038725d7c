package transport

import (
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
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

// opening matches what may come before a page's first tag, and then as much of that tag's name as there is.
var opening = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\x{FEFF}?(?:\s|<!--(?s:.*?)-->|<\?[^>]*>)*(<\s*((?i:!doctype\s+)?[^\s/>]*))?`)
})

// firstTag returns the name of the tag that text opens with, in lower case, or "" if it is not
// markup. It reports false if more text is needed.
func firstTag(text []byte) (tag string, known bool) {
	match := opening().FindSubmatch(text)
	tag = strings.ToLower(strings.Join(strings.Fields(string(match[2])), " "))
	unfinished := strings.HasPrefix(tag, "!--") || strings.HasPrefix(tag, "?") || !utf8.FullRune(text)
	return tag, !unfinished && len(match[0]) < len(text)
}
