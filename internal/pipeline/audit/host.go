package audit

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/transport"
)

// maxHeadAge is how long, in seconds, a head may be cached without a warning.
const maxHeadAge = 300

// maxCoincidence is the size above which a file that a host compresses all but never
// keeps its exact size.
const maxCoincidence = 1 << 20

var maxAge = regexp.MustCompile(`(?:max-age|s-maxage)=(\d+)`)

// errLabelledGzip means that a host calls a file's own bytes gzip-encoded. A browser
// then decodes them, and the game gets bytes that fail their hash.
var errLabelledGzip = errors.New("the file is labelled as gzip-encoded")

// A hostChecker checks a destination that is reached over HTTP.
type hostChecker struct {
	host    *destination.Host
	headers headerClient
	origin  string // of the web page to test CORS for
}

// checkContent downloads a file, and looks at its headers if it may be mislabelled.
func (c hostChecker) checkContent(ctx context.Context, f release.File) error {
	var start firstBytes
	err := destination.CopyFile(ctx, &start, c.host, f)
	suspect := errors.Is(err, destination.ErrDamaged) || err == nil && string(start) == "\x1f\x8b"
	if suspect && errors.Is(c.checkHeaders(ctx, f), errLabelledGzip) {
		return errLabelledGzip
	}
	return err
}

// firstBytes keeps the first two bytes that are written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 2-len(*b))]...)
	return len(p), nil
}

// checkHeaders checks all that can be known of a file without downloading it.
func (c hostChecker) checkHeaders(ctx context.Context, f release.File) error {
	a, err := c.headers.ask(ctx, http.MethodHead, c.host.URL(f.Path), nil)
	status, gzipped := &transport.StatusError{Code: a.status}, strings.Contains(strings.ToLower(a.Get("Content-Encoding")), "gzip")
	switch {
	case err != nil:
		return err
	case errors.Is(status, transport.ErrNotFound):
		return fs.ErrNotExist
	case a.status != http.StatusOK:
		return fmt.Errorf("get %s from %s: %w", f.Path, c.host, status)
	case a.length == f.Size && gzipped && f.Size > maxCoincidence:
		return errLabelledGzip
	case a.length == f.Size && gzipped:
		return c.checkLabel(ctx, f)
	case a.length == f.Size:
		return nil
	case strings.HasPrefix(a.Get("Content-Type"), "text/html"), a.length >= 0 && !gzipped:
		return destination.ErrDamaged
	}
	return nil // the host compresses the file, or does not say how long it is
}

// checkLabel tells a file that is labelled as gzip-encoded from one that the host has
// compressed to the very size that it had, as happens to small files.
func (c hostChecker) checkLabel(ctx context.Context, f release.File) error {
	resp, err := c.headers.send(ctx, http.MethodGet, c.host.URL(f.Path), nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// A gzip file ends in the size of its content.
	var last [4]byte
	if _, err = io.CopyN(io.Discard, resp.Body, f.Size-4); err == nil {
		_, err = io.ReadFull(resp.Body, last[:])
	}
	if err == nil && binary.LittleEndian.Uint32(last[:]) != uint32(f.Size) {
		return errLabelledGzip
	}
	return err
}

// probe warns of what the host lacks. The files are those that it serves.
func (c hostChecker) probe(ctx context.Context, channel string, files []release.File, problems *problem.List) error {
	head, err := c.headers.ask(ctx, http.MethodGet, c.host.URL(destination.HeadPath(channel)), http.Header{"Origin": {c.origin}})
	if err != nil {
		return err
	}
	if mayGoStale(head) {
		problems.Warn("", 0, "caches may keep %s, which delays updates: serve it with Cache-Control: no-cache", destination.HeadPath(channel))
	}
	if len(files) == 0 {
		return nil
	}
	f := slices.MaxFunc(files, func(a, b release.File) int { return cmp.Compare(a.Size, b.Size) })
	part, err := c.headers.ask(ctx, http.MethodGet, c.host.URL(f.Path), http.Header{"Origin": {c.origin}, "Range": {"bytes=1-2"}})
	if err != nil {
		return err
	}
	if part.status != http.StatusPartialContent || part.Get("Content-Range") != fmt.Sprintf("bytes 1-2/%d", f.Size) {
		problems.Warn("", 0, "the host does not serve ranges: downloads cannot resume, small assets come one by one, and large ones cannot stream")
	}
	exposed := strings.ToLower(strings.Join(part.Values("Access-Control-Expose-Headers"), ","))
	if !c.allowsOrigin(head) || !c.allowsOrigin(part) {
		problems.Warn("", 0, "the host lacks CORS, so a browser game at %s cannot use it: send Access-Control-Allow-Origin", c.origin)
	} else if !strings.Contains(exposed, "content-range") && !strings.Contains(exposed, "*") {
		problems.Warn("", 0, "the host's CORS hides Content-Range from browser games: list it in Access-Control-Expose-Headers")
	}
	return errors.Join(c.probeCloudflare(ctx, head, files, problems), c.probeWithoutQuery(ctx, f, problems))
}

func (c hostChecker) allowsOrigin(a answer) bool {
	return slices.Contains([]string{"*", c.origin}, a.Get("Access-Control-Allow-Origin"))
}

// mayGoStale reports whether caches may keep a head for long, or one has.
func mayGoStale(head answer) bool {
	caching := strings.ToLower(head.Get("Cache-Control"))
	age, _ := strconv.Atoi(head.Get("Age")) // none is zero
	stale := caching == "" || age > maxHeadAge
	for _, limit := range maxAge.FindAllStringSubmatch(caching, -1) {
		seconds, _ := strconv.Atoi(limit[1])
		stale = stale || seconds > maxHeadAge && !strings.Contains(caching, "no-cache")
	}
	return stale
}

// probeCloudflare warns if Cloudflare does not cache the files. By default it goes by
// a file's extension, so this asks for one that has none if it can.
func (c hostChecker) probeCloudflare(ctx context.Context, head answer, files []release.File, problems *problem.List) error {
	const cacheStatus = "Cf-Cache-Status"
	if head.Get(cacheStatus) == "" {
		return nil
	}
	f := files[max(slices.IndexFunc(files, func(f release.File) bool { return path.Ext(f.Path) == "" }), 0)]
	a, err := c.headers.ask(ctx, http.MethodGet, c.host.URL(f.Path), nil)
	if status := a.Get(cacheStatus); status == "DYNAMIC" || status == "BYPASS" {
		problems.Warn("", 0, "Cloudflare does not cache the release's files, so every download goes to the origin: add a cache rule that makes objects/ and packs/ eligible for cache")
	}
	return err
}

// probeWithoutQuery warns if files need the URL's query, which players send only for the head.
func (c hostChecker) probeWithoutQuery(ctx context.Context, f release.File, problems *problem.List) error {
	u := c.host.URL(f.Path)
	if u.RawQuery == "" {
		return nil
	}
	u.RawQuery = ""
	a, err := c.headers.ask(ctx, http.MethodGet, u, nil)
	if a.status >= http.StatusBadRequest {
		problems.Warn("", 0, "without the URL's query the host answers %d, and players send it only for the head: make objects/ and packs/ public, or have the game sign each request", a.status)
	}
	return err
}
