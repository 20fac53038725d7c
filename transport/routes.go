package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// routes knows where a URL can be fetched, and which of those places may see credentials.
type routes struct {
	folders   []*url.URL // the origin's, then the mirrors; each path ends in a slash
	preferred fact[int]  // index of the folder that last worked when another had failed
}

// A source is one place to fetch a file from.
type source struct {
	url     *url.URL
	folder  int // index into routes.folders, or -1 for a file that has no mirrors
	trusted bool
}

func newRoutes(origin string, mirrors []string) (*routes, error) {
	r := &routes{}
	if origin == "" {
		if len(mirrors) > 0 {
			return nil, errors.New("transport: Mirrors need an Origin to stand in for")
		}
		return r, nil
	}
	u, err := parseURL(origin)
	if err != nil {
		return nil, fmt.Errorf("transport: origin: %w", err)
	}
	path := u.EscapedPath()
	u.RawQuery = ""
	r.folders = append(r.folders, withPath(u, cmp.Or(path[:strings.LastIndex(path, "/")+1], "/")))
	for i, mirror := range mirrors {
		m, err := parseURL(mirror)
		if err == nil && m.Scheme == "file" && u.Scheme != "file" {
			err = errLocalFile
		}
		if err != nil {
			return nil, fmt.Errorf("transport: mirror %d: %w", i+1, err)
		}
		r.folders = append(r.folders, withPath(m, strings.TrimSuffix(m.EscapedPath(), "/")+"/"))
	}
	return r, nil
}

var errLocalFile = errors.New("a file: URL is allowed only when the index is itself a local file")

func parseURL(raw string) (*url.URL, error) {
	raw = strings.TrimSpace(raw)
	if len(raw) > 5 && strings.EqualFold(raw[:5], "file:") {
		raw = tidyFileURL(raw)
	}
	u, err := url.Parse(raw)
	if err != nil {
		// The parser's message quotes pieces of the URL, which may be a password.
		return nil, fmt.Errorf("%q is not a valid URL: check its port, and that special characters are %%-escaped", redact(raw))
	}
	switch {
	case u.Scheme == "file" && u.Opaque == "":
	case (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "":
	default:
		return nil, fmt.Errorf("%q must start with http://, https:// or file:// and name a host or path", redact(raw))
	}
	u.Fragment, u.RawFragment = "", ""
	// S3 reads a plus in a path as a space. Every host reads %2B as a plus.
	return withPath(u, strings.ReplaceAll(u.EscapedPath(), "+", "%2B")), nil
}

// withPath copies u with another path, which must be validly escaped.
func withPath(u *url.URL, escaped string) *url.URL {
	c := *u
	c.Path, _ = url.PathUnescape(escaped)
	c.RawPath = escaped
	return &c
}

// site is the scheme, host and port of u in one spelling: the unit of trust and of reachability.
func site(u *url.URL) string {
	if u.Scheme == "file" && (u.Host == "" || strings.EqualFold(u.Host, "localhost")) {
		return "file:"
	}
	port := u.Port()
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// sources lists where to try u, best first.
func (r *routes) sources(u *url.URL) ([]source, error) {
	at := -1
	for i := len(r.folders) - 1; i >= 0; i-- {
		if site(r.folders[i]) == site(u) {
			at = i
		}
	}
	if at < 0 && u.Scheme == "file" {
		return nil, errLocalFile
	}
	if at >= 0 && u.User == nil {
		u.User = r.folders[at].User
	}
	if at != 0 {
		return []source{{url: u, folder: -1, trusted: at > 0}}, nil
	}
	list := make([]source, len(r.folders))
	first := r.preferred.get()
	for i := range list {
		folder := (first + i) % len(list)
		list[i] = source{url: r.under(folder, u), folder: folder, trusted: true}
	}
	return list, nil
}

// under maps a URL on the origin's host to one of the folders.
func (r *routes) under(folder int, u *url.URL) *url.URL {
	if folder == 0 {
		return u
	}
	origin, mirror := r.folders[0], r.folders[folder]
	path := u.EscapedPath()
	if strings.HasPrefix(u.Path, origin.Path) {
		depth := strings.Count(origin.RawPath, "/")
		if parts := strings.SplitN(path, "/", depth+1); len(parts) > depth {
			path = mirror.RawPath + parts[depth]
		}
	}
	mapped := withPath(mirror, path)
	if mirror.RawQuery != "" && u.RawQuery != "" {
		mapped.RawQuery += "&"
	}
	mapped.RawQuery += u.RawQuery
	return mapped
}
