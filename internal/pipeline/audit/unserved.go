package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/hosts"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/transport"
)

// A host does not say why it will not serve a file. What it does serve shows the cause.

const extensionAdvice = "A host such as IIS serves only extensions that it knows: give it the type application/octet-stream " +
	"for .zst, .patch, .delta, .locked and files with no extension, as docs/guide/hosting.md shows"

// An unserved is a file that the destination did not give.
type unserved struct {
	release.File
	owner string
	err   error
}

// isUnserved reports whether an error is about the file, and not about the host or the network.
func isUnserved(f release.File, err error) bool {
	code := statusOf(err)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, destination.ErrDamaged) ||
		code == http.StatusRequestEntityTooLarge || code == http.StatusServiceUnavailable && f.Size > hosts.Limits[0].File
}

func statusOf(err error) int {
	if status, ok := errors.AsType[*transport.StatusError](err); ok {
		return status.Code
	}
	return 0
}

// withIndexAdvice adds to the error of an index what else a host can mean by "not found".
func withIndexAdvice(r destination.Reader, err error) error {
	if _, isHost := r.(*destination.Host); isHost && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w. %s. If the file is not there, publish again", err, extensionAdvice)
	}
	return err
}

// explain reports the files that were not served. The host is nil for a folder or a bucket.
func explain(host *destination.Host, failures []unserved, served map[release.File]bool, problems *problem.List) {
	var largest int64
	extensions := map[string]bool{}
	for f := range served {
		largest, extensions[path.Ext(f.Path)] = max(largest, f.Size), true
	}
	unknown := map[string][]unserved{} // by extension
	for _, f := range failures {
		missing, extension := errors.Is(f.err, fs.ErrNotExist), path.Ext(f.Path)
		switch cause := whyTooLarge(host, f, largest); {
		case cause != "":
			problems.Add(f.Path, 0, "%s", cause)
		case host != nil && missing && !extensions[extension]:
			unknown[extension] = append(unknown[extension], f)
		case missing:
			problems.Add(f.Path, 0, "missing (%s): publish again", f.owner)
		case statusOf(f.err) != 0:
			problems.Add(f.Path, 0, "the host answers %d (%s): check again later", statusOf(f.err), f.owner)
		default:
			problems.Add(f.Path, 0, "wrong content (%s): delete it and publish again, or stop the host, or Git on the way there, from altering files", f.owner)
		}
	}
	for extension, files := range unknown {
		first := slices.MinFunc(files, func(a, b unserved) int { return strings.Compare(a.Path, b.Path) })
		kind := "ends in " + extension
		if extension == "" {
			kind = "has no extension"
		}
		problems.Add(first.Path, 0, "missing (%s), like every file that %s (%d in all). %s. If they are not there, publish again",
			first.owner, kind, len(files), extensionAdvice)
	}
}

// whyTooLarge describes a file whose size is why the host lacks it, or returns "". Such a file is
// beyond a known limit that none of the served files is beyond, the largest of which is given.
func whyTooLarge(host *destination.Host, f unserved, largest int64) string {
	if host == nil {
		return ""
	}
	var passed []string
	for _, limit := range hosts.Limits {
		text := limit.Host + " takes " + units.Bytes(limit.File)
		own := strings.HasSuffix(host.URL("").Hostname(), limit.Domain)
		if beyond := largest <= limit.File && limit.File < f.Size; beyond && own {
			passed = []string{text}
			break
		} else if beyond {
			passed = append(passed, text)
		}
	}
	refused := statusOf(f.err) == http.StatusRequestEntityTooLarge
	if passed == nil && !refused {
		return ""
	}
	text := fmt.Sprintf("%s is stored in %s, which seems too large for this host (%s): split the asset, raise the limit, or use another host",
		f.owner, units.Bytes(f.Size), cmp.Or(strings.Join(passed, "; "), "it answers 413"))
	if statusOf(f.err) == 0 || errors.Is(f.err, fs.ErrNotExist) {
		text += ". If the host has no such limit, publish again"
	}
	return text
}
