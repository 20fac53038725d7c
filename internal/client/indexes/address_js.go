package indexes

import (
	"errors"
	"strings"
	"syscall/js"
)

// absolute resolves a reference against the page. The browser is given only the
// page's part, because it would escape the brackets of variables.
func absolute(ref string) (string, error) {
	page := js.Global().Get("location")
	if !page.Truthy() {
		return "", errors.New("the index URL is relative, and there is no page for it to be relative to")
	}
	base := page.Get("href")
	if document := js.Global().Get("document"); document.Truthy() {
		base = document.Get("baseURI")
	}
	if strings.HasPrefix(ref, "//") {
		return page.Get("protocol").String() + ref, nil
	}
	rest := ref
	for strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, "./") || strings.HasPrefix(rest, "../") {
		_, rest, _ = strings.Cut(rest, "/")
	}
	return js.Global().Get("URL").New(ref[:len(ref)-len(rest)]+"./", base).Get("href").String() + rest, nil
}
