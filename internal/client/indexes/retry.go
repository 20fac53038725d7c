package indexes

import (
	"errors"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// The bounds of the wait after a failure, which doubles each time. Asking a network that
// is down costs nothing. A host that answers with errors, or a full disk, is left in peace.
const (
	firstQuickRetry, lastQuickRetry = time.Second, time.Minute
	firstSlowRetry, lastSlowRetry   = time.Minute, time.Hour
)

// retries spaces out the attempts at work that nobody is waiting for. The zero value
// is ready for use.
type retries struct{ quick, slow time.Duration }

// after returns how long to wait after an attempt that ended with err. pressing
// says that the loader is of no use until one succeeds.
func (r *retries) after(err error, pressing bool) time.Duration {
	switch {
	case err == nil:
		*r = retries{}
		return workers.Forever
	case pressing || errors.Is(err, transport.ErrOffline):
		r.quick = min(max(2*r.quick, firstQuickRetry), lastQuickRetry)
		return workers.Jitter(r.quick)
	}
	r.slow = min(max(2*r.slow, firstSlowRetry), lastSlowRetry)
	return workers.Jitter(r.slow)
}

// discount keeps the next failure from lengthening the wait. It is for an attempt that
// the game has asked for: a player who taps "try again" must not put recovery off.
func (r *retries) discount() { r.quick, r.slow = r.quick/2, r.slow/2 }
