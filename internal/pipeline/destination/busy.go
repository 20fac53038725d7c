package destination

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
)

// A writer relies on files that it finds at a destination, which a prune could be about
// to delete. So each puts down a marker and then looks for the other's: at least
// one of the two sees the other, and stands back.

const (
	busyFolder = StateFolder + "/busy"

	// MarkerLife is how long the marker of a killed process counts. A live one is
	// renewed five times as often.
	MarkerLife = 5 * time.Minute
)

// A Role is what a process does at a destination.
type Role string

// Any number of writers may work at once, but not beside a pruner.
const (
	Writer Role = "writer"
	Pruner Role = "pruner"
)

// ErrBusy means that a process in the other role is at work.
var ErrBusy = errors.New("the destination is busy")

// MarkBusy marks a destination as in use until done is called.
func MarkBusy(ctx context.Context, s ReadWriter, role Role) (done func(), err error) {
	own := busyFolder + "/" + string(role) + "-" + rand.Text()
	stopRenewing := parallel.Every(ctx, MarkerLife/5, func(ctx context.Context) {
		_ = renew(ctx, s, own) // there are four more chances
	})
	done = func() {
		stopRenewing()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = s.Delete(ctx, own) // else it expires
	}
	if err = renew(ctx, s, own); err != nil {
		err = fmt.Errorf("write to %s: %w", s, err)
	} else {
		err = lookForOthers(ctx, s, own, role)
	}
	if err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func renew(ctx context.Context, s ReadWriter, marker string) error {
	_, version, err := s.Get(ctx, marker)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.Swap(ctx, marker, []byte(`{"format":1}`), version)
}

func lookForOthers(ctx context.Context, s ReadWriter, own string, role Role) error {
	markers, err := s.List(ctx, busyFolder)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, m := range markers {
		if m.Path == own {
			now = m.Modified // the destination's clock, which may differ from ours
		}
	}
	other := "a release is being written to"
	if role == Writer {
		other = "a prune is running at"
	}
	for _, m := range markers {
		if now.Sub(m.Modified).Abs() > MarkerLife {
			_ = s.Delete(ctx, m.Path) // it no longer counts either way
		} else if !strings.HasPrefix(m.Path, busyFolder+"/"+string(role)) {
			return fmt.Errorf("%w: %s %s; try again when that ends. If it was killed, wait %.0f minutes or delete %s",
				ErrBusy, other, s, MarkerLife.Minutes(), m.Path)
		}
	}
	return nil
}
