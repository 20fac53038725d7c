package download

import (
	"errors"

	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/transport"
)

// MayPass reports whether a download failed for a reason that may go away by itself: no network,
// a host in trouble, a token that has expired, or something such as a captive portal that answers in the host's place.
func MayPass(err error) bool {
	_, refused := errors.AsType[*transport.StatusError](err)
	return errors.Is(err, transport.ErrOffline) || errors.Is(err, transport.ErrIntercepted) || errors.Is(err, transport.ErrMismatch) ||
		errors.Is(err, health.ErrDenied) || refused && !errors.Is(err, transport.ErrNotFound)
}
