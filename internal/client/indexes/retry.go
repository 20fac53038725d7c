package indexes

import (
	"errors"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// It costs nothing to ask a network that is down, so that is tried again soon. A host that
// answers with errors, or a full disk, is left alone for longer.
var (
	quickRetry = backoff.Policy{First: 1500 * time.Millisecond, Max: 90 * time.Second}
	slowRetry  = backoff.Policy{First: 90 * time.Second, Max: 90 * time.Minute}
)

// failures counts the failures in a row of work that nobody is waiting for.
type failures struct{ quick, slow int }

// record counts an attempt that ended with err, and returns how long to wait until the next.
// pressing says that the loader is of no use until an attempt succeeds.
func (f *failures) record(err error, pressing bool) time.Duration {
	switch {
	case err == nil:
		*f = failures{}
		return workers.Forever
	case pressing || errors.Is(err, transport.ErrOffline):
		f.quick++
		return quickRetry.Wait(f.quick)
	}
	f.slow++
	return slowRetry.Wait(f.slow)
}

// forgetOne keeps the next failure from lengthening the wait. It is for an attempt that the
// game has asked for: a player who taps "try again" must not delay the automatic recovery.
func (f *failures) forgetOne() { f.quick, f.slow = max(0, f.quick-1), max(0, f.slow-1) }
