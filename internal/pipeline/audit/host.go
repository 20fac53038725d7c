package audit

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// maxHeadAge is how long, in seconds, a head may be cached without a warning.
const maxHeadAge = 300

var maxAge = regexp.MustCompile(`(?:max-age|s-maxage)=(\d+)`)

// answer is a response without its body.
type answer struct {
	http.Header
	status int
	length int64
}

func ask(ctx context.Context, h *destination.Host, method, path string, header http.Header) (answer, error) {
	resp, err := h.Do(ctx, method, path, header)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	return answer{resp.Header, resp.StatusCode, resp.ContentLength}, nil
}

func checkSize(ctx context.Context, h *destination.Host, f release.File) error {
	a, err := ask(ctx, h, http.MethodHead, f.Path, nil)
	switch {
	case err != nil:
		return err
	case a.status != http.StatusOK:
		return &destination.StatusError{Path: f.Path, Host: h.String(), Status: a.status}
	case a.length >= 0 && a.length != f.Size, strings.HasPrefix(a.Get("Content-Type"), "text/html") && a.length < 0:
		return destination.ErrDamaged
	}
	return nil
}

// probeHost warns of what a host lacks.
func (o Options) probeHost(ctx context.Context, h *destination.Host, channel string, files []release.File, problems *problem.List) error {
	origin := cmp.Or(o.Origin, "https://game.example")
	allows := func(a answer) bool {
		return slices.Contains([]string{"*", origin}, a.Get("Access-Control-Allow-Origin"))
	}
	head, err := ask(ctx, h, http.MethodGet, destination.HeadPath(channel), http.Header{"Origin": {origin}})
	if err != nil {
		return err
	}
	caching := strings.ToLower(head.Get("Cache-Control"))
	stale := caching == ""
	for _, age := range maxAge.FindAllStringSubmatch(caching, -1) {
		seconds, _ := strconv.Atoi(age[1])
		stale = stale || seconds > maxHeadAge && !strings.Contains(caching, "no-cache")
	}
	if stale {
		problems.Warn("", 0, "caches may keep %s, which delays updates: serve it with Cache-Control: no-cache", destination.HeadPath(channel))
	}
	if len(files) == 0 {
		return nil
	}
	f := slices.MaxFunc(files, func(a, b release.File) int { return cmp.Compare(a.Size, b.Size) })
	part, err := ask(ctx, h, http.MethodGet, f.Path, http.Header{"Origin": {origin}, "Range": {"bytes=1-2"}})
	if err != nil || part.status >= http.StatusBadRequest && part.status != http.StatusRequestedRangeNotSatisfiable {
		return err // a missing file is already reported
	}
	if part.status != http.StatusPartialContent || part.Get("Content-Range") != fmt.Sprintf("bytes 1-2/%d", f.Size) {
		problems.Warn("", 0, "the host does not serve ranges: downloads cannot resume, and small assets come one by one")
	}
	exposed := strings.ToLower(strings.Join(part.Values("Access-Control-Expose-Headers"), ","))
	if !allows(head) || !allows(part) {
		problems.Warn("", 0, "the host lacks CORS, so a browser game at %s cannot use it: send Access-Control-Allow-Origin", origin)
	} else if !strings.Contains(exposed, "content-range") && !strings.Contains(exposed, "*") {
		problems.Warn("", 0, "the host's CORS hides Content-Range from browser games: list it in Access-Control-Expose-Headers")
	}
	return nil
}
