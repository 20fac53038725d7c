package transport

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

var driveURL = regexp.MustCompile(`^(?i:file):/*([A-Za-z]:[/\\].*)$`)

// tidyFileURL accepts the ways in which people write a Windows path after "file:".
func tidyFileURL(raw string) string {
	if m := driveURL.FindStringSubmatch(raw); m != nil {
		return "file:///" + strings.ReplaceAll(m[1], `\`, "/")
	}
	return raw
}

// localPath returns the path, with forward slashes, that a file: URL names on goos.
func localPath(u *url.URL, goos string) (string, error) {
	remote := u.Host != "" && !strings.EqualFold(u.Host, "localhost")
	switch {
	case remote && goos == "windows":
		return "//" + u.Host + u.Path, nil
	case remote:
		return "", fmt.Errorf("%q is read as a host name: write an absolute path after file://, as in file:///srv/game/live.json", u.Host)
	case goos == "windows" && len(u.Path) > 2 && u.Path[2] == ':':
		return u.Path[1:], nil
	}
	return u.Path, nil
}

// fileTransport answers requests for file: URLs as a static host would, so that streams need no
// second code path. It ignores If-Range, as streams compare validators themselves.
type fileTransport struct{}

func (fileTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	path, err := localPath(req.URL, runtime.GOOS)
	if err != nil {
		return nil, lasting(err)
	}
	path = filepath.FromSlash(path)
	info, err := os.Stat(path) // before opening, which would block on a named pipe
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular() {
		return nil, lasting(ErrNotFound)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, lasting(err)
	}
	info, err = f.Stat() // again, as the name may have been replaced since
	if err != nil {
		_ = f.Close()
		return nil, lasting(err)
	}
	size := info.Size()
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Request: req}
	tag := fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), size)
	resp.Header.Set("ETag", tag)
	resp.Header.Set("Last-Modified", info.ModTime().UTC().Format(http.TimeFormat))

	start, end := int64(0), size
	if span, ranged := strings.CutPrefix(req.Header.Get("Range"), "bytes="); ranged {
		first, last, _ := strings.Cut(span, "-")
		start = max(parseCount(first), 0)
		if n := parseCount(last); n >= 0 {
			end = min(n+1, size)
		}
		resp.StatusCode = http.StatusPartialContent
		resp.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, size))
		if start >= size {
			resp.StatusCode, end = http.StatusRequestedRangeNotSatisfiable, start
			resp.Header.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
		}
	}
	if req.Header.Get("If-None-Match") == tag {
		resp.StatusCode, end = http.StatusNotModified, start
	}
	resp.ContentLength = end - start
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, start, end-start), f}
	return resp, nil
}
