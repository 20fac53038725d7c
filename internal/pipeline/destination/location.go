package destination

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultChannel is the channel that players get.
const DefaultChannel = "live"

var channelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

var schemes = []string{"http", "https", "s3"}

// CheckChannel reports a name that cannot be a channel's.
func CheckChannel(name string) error {
	if !channelName.MatchString(name) || strings.HasSuffix(name, ".json") {
		return fmt.Errorf("%q is not a channel's name: want letters, digits, dots, - and _, such as qa", name)
	}
	return nil
}

// HeadPath returns the path of a channel's head.
func HeadPath(channel string) string { return channel + ".json" }

// A Location is a destination as a user names it, perhaps with one of its heads.
type Location struct {
	Folder string   // set for a destination on disk
	URL    *url.URL // else this is, with the scheme http, https or s3

	// Channel is empty unless the text ended in the name of a head.
	Channel string

	// Release is zero unless the text ended in @NUMBER.
	Release uint64

	// Header goes with each request to a web host.
	Header http.Header
}

var withNumber = regexp.MustCompile(`^(.+)@0*([1-9]\d{0,17})$`)

// ParseLocation reads a path or a URL, of a destination or of a head in one. A folder whose own
// name ends in @NUMBER is taken as it is.
func ParseLocation(text string) (Location, error) {
	m := withNumber.FindStringSubmatch(text)
	if _, err := os.Stat(text); m == nil || err == nil {
		return parsePlace(text)
	}
	l, err := parsePlace(m[1])
	l.Release, _ = strconv.ParseUint(m[2], 10, 64) // the pattern admits only numbers that fit
	return l, err
}

// Head returns the path or the URL of the channel's head.
func (l Location) Head() string {
	if l.URL == nil {
		return filepath.Join(l.Folder, HeadPath(l.Channel))
	}
	return l.URL.JoinPath(HeadPath(l.Channel)).String()
}

// At returns a reader of the location's files, at which its channel has the release that it names.
func (l Location) At(r Reader) Reader {
	if l.Release == 0 {
		return r
	}
	return numbered{r, l.Channel, l.Release}
}

func parsePlace(text string) (Location, error) {
	if text == "" {
		return Location{}, errors.New("the name of a folder or URL is empty")
	}
	if !strings.Contains(text, "://") {
		if scheme, _, ok := strings.Cut(text, ":"); ok && slices.Contains(schemes, scheme) {
			return Location{}, fmt.Errorf("a URL starts with %s://, with two slashes", scheme)
		}
		if channel, ok := strings.CutSuffix(filepath.Base(text), ".json"); ok {
			return Location{Folder: filepath.Dir(text), Channel: channel}, CheckChannel(channel)
		}
		return Location{Folder: text}, nil
	}
	u, err := url.Parse(text)
	if err != nil {
		return Location{}, fmt.Errorf("not a valid URL: %w", errors.Unwrap(err))
	}
	if u.Scheme == "file" && u.Path != "" {
		if filepath.VolumeName(u.Path[1:]) != "" {
			u.Path = u.Path[1:]
		}
		return parsePlace(filepath.FromSlash(u.Path))
	}
	if u.Host == "" || !slices.Contains(schemes, u.Scheme) {
		return Location{}, fmt.Errorf("cannot use this %s:// URL: want a folder, s3://BUCKET/PREFIX or https://HOST/PATH", u.Scheme)
	}
	if channel, ok := strings.CutSuffix(path.Base(u.Path), ".json"); ok {
		u.Path, u.RawPath = path.Dir(u.Path), ""
		return Location{URL: u, Channel: channel}, CheckChannel(channel)
	}
	return Location{URL: u}, nil
}

// Reader opens a folder or a host. Package bucket opens a bucket.
func (l Location) Reader() (Reader, error) {
	switch {
	case l.URL == nil:
		return NewFolder(l.Folder), nil
	case l.URL.Scheme == "s3":
		return nil, errors.New("an s3:// URL cannot be used here: give the release's https:// URL")
	}
	return newHost(l.URL, l.Header)
}
