package transport

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// Errors from [Client.Open] and [Stream.Read] match these with [errors.Is]. They name the URL, but
// never its query or credentials.
var (
	// ErrOffline means that no host could be reached, that connections kept breaking or stalling,
	// or that [Client.SetOffline] is in force. Asking again is cheap, and is the way to find out
	// whether the network is back.
	ErrOffline = errors.New("offline")

	// ErrNotFound means 404, 403 or 410, or a page of HTML under [Request.NoHTML], from every host
	// that could be reached.
	ErrNotFound = errors.New("not found")

	// ErrIntercepted means that something other than the host may have answered, as a captive portal
	// does: with a page under [Request.NoHTML], a certificate that is not trusted, status 511, a redirect
	// that cannot be followed, or an answer that the browser blocks. A host that is set up wrongly looks
	// the same. A stream does not retry it, but it is worth asking again later.
	ErrIntercepted = errors.New("something other than the host answered")

	// ErrNotModified means that the file still matches [Request.Unless].
	ErrNotModified = errors.New("not modified")

	// ErrNoRanges means that the host does not serve the part that [Request.Length] asks for.
	ErrNoRanges = errors.New("the host does not honour range requests")

	// ErrRestarted means that the bytes read so far cannot be continued. It is not final: discard
	// them, and the next Read returns the file from byte 0. Read returns it unwrapped.
	ErrRestarted = errors.New("the download started again from byte 0")

	// ErrMismatch means that the file on the host is not of [Request.Size], or that it changed in
	// the middle of a range.
	ErrMismatch = errors.New("the file on the host is not the expected one")
)

var (
	errForcedOffline = fmt.Errorf("%w: the network is switched off", ErrOffline)
	errLasting       = errors.New("asking again will not cure it")
	errStalled       = errors.New("the host went silent")
	errHTML          = intercepted(fmt.Errorf("%w: the answer is an HTML page, as from a captive portal or a catch-all route", ErrNotFound))
)

// A markedError matches a mark as well as its cause, and has the cause's text.
type markedError struct {
	error
	mark error
}

func (e markedError) Unwrap() []error { return []error{e.error, e.mark} }

func intercepted(cause error) error { return markedError{cause, ErrIntercepted} }
func lasting(cause error) error     { return markedError{cause, errLasting} }

// offline wraps the failure of a connection.
func offline(cause error) error { return fmt.Errorf("%w: %w", ErrOffline, cause) }

// A StatusError is an HTTP status that ended a stream. Use [errors.As] with a *StatusError.
type StatusError struct {
	Code int
}

func (e *StatusError) Error() string {
	if text := http.StatusText(e.Code); text != "" {
		return fmt.Sprintf("HTTP %d %s", e.Code, text)
	}
	return fmt.Sprintf("HTTP %d", e.Code)
}

// Is makes 404 and 410 match [ErrNotFound], and 403 too, which is how S3 and itch.io say it.
// 511 matches [ErrIntercepted].
func (e *StatusError) Is(target error) bool {
	switch e.Code {
	case http.StatusNotFound, http.StatusForbidden, http.StatusGone:
		return target == ErrNotFound
	case http.StatusNetworkAuthenticationRequired:
		return target == ErrIntercepted
	}
	return false
}

var secrets = regexp.MustCompile(`(//)[^\s"]*@|\?[^\s"]+`)

// redact removes user names, passwords and queries from the URLs in text.
func redact(text string) string { return secrets.ReplaceAllString(text, "$1") }

// display is u without the parts that may be secret.
func display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// scrub removes URLs' secrets from an error made by net/http or by the caller's code.
func scrub(err error) error {
	for {
		outer, ok := errors.AsType[*url.Error](err)
		if !ok || outer.Err == nil {
			break
		}
		err = outer.Err
	}
	if text := redact(err.Error()); text != err.Error() {
		return &redactedError{text, err}
	}
	return err
}

// A redactedError still matches its cause, but does not hand it out.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string        { return e.text }
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }
