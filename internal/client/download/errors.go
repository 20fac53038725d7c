package download

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/health"
	http "github.com/satchel/satchel/internal/base/slimhttp"
	"github.com/satchel/satchel/transport"
)

// MayPass reports whether a download failed for a reason that may go away by itself: no network,
// a host in trouble, a token that has expired, or something such as a captive portal that answers in the host's place.
func MayPass(err error) bool {
	_, refused := errors.AsType[*transport.StatusError](err)
	return errors.Is(err, transport.ErrOffline) || errors.Is(err, transport.ErrIntercepted) || errors.Is(err, transport.ErrMismatch) ||
		errors.Is(err, health.ErrDenied) || refused && !errors.Is(err, transport.ErrNotFound)
}

// MayHaveLeft reports whether a download may have failed because its file is no longer on the host. A
// host with a catch-all route answers for such a file with a page, which is the wrong content.
func MayHaveLeft(err error) bool {
	return errors.Is(err, transport.ErrNotFound) || errors.Is(err, transport.ErrMismatch) || errors.Is(err, cache.ErrCorrupt)
}

// isFinal reports whether an error would strike any other way of getting the object too.
func isFinal(err error) bool {
	return errors.Is(err, transport.ErrOffline) || errors.Is(err, cache.ErrDiskFull) || errors.Is(err, cache.ErrClosed)
}

// isBusyHost reports whether the host has refused a request for now. That is no reason to ask it for more.
func isBusyHost(err error) bool {
	status, refused := errors.AsType[*transport.StatusError](err)
	return refused && status.Code >= http.StatusTooManyRequests
}

func corrupt(err error) error { return fmt.Errorf("%w: %w", cache.ErrCorrupt, err) }

func undecodable(err error) error { return corrupt(fmt.Errorf("decompress: %w", err)) }
