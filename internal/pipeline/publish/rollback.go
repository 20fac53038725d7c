package publish

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Rollback gives a channel a new head that names the indexes of the earlier release
// with this sequence. Zero means the one before the current, so that rolling back
// twice goes back twice.
func Rollback(ctx context.Context, sequence uint64, o Options) (*Result, error) {
	return o.update(ctx, nil, func(c *destination.Channel) (destination.Change, error) {
		history, err := destination.History(ctx, o.To, c)
		if err != nil {
			return destination.Change{}, err
		}
		target, ok := earlier(history)
		if sequence != 0 {
			if target, ok = find(history, sequence); !ok {
				return destination.Change{}, fmt.Errorf("channel %q at %s has no release %d: satchel history lists those that it keeps", c.Name, o.To, sequence)
			}
		}
		if !ok {
			return destination.Change{}, fmt.Errorf("channel %q at %s has no earlier release to go back to", c.Name, o.To)
		}
		n := target.Head.Sequence
		return destination.Change{Ranges: target.Head.Indexes, Action: fmt.Sprintf("rollback to %d", n), Restores: n}, o.trust(c.Name, target.Head)
	})
}

// find returns the record of a sequence.
func find(history []destination.Record, sequence uint64) (destination.Record, bool) {
	for _, r := range history {
		if r.Head.Sequence == sequence {
			return r, true
		}
	}
	return destination.Record{}, false
}

// earlier returns the newest release with other content than the current one,
// passing over those that were rolled back. History has the newest first.
func earlier(history []destination.Record) (destination.Record, bool) {
	ceiling := ^uint64(0)
	for _, r := range history {
		if r.Head.Sequence > ceiling {
			continue
		}
		if !destination.SameContent(r.Head.Indexes, history[0].Head.Indexes) {
			return r, true
		}
		if r.Restores != 0 {
			ceiling = r.Restores
		}
	}
	return destination.Record{}, false
}
