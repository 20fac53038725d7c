package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Rollback gives a channel a new head that names the indexes of the earlier release
// with this sequence. Zero means the one before the current, so that rolling back
// twice goes back twice. It ends a rollout, and never starts one.
func Rollback(ctx context.Context, sequence uint64, o Options) (*Result, error) {
	return o.update(ctx, nil, func(c *destination.Channel) (proposal, error) {
		history, err := destination.History(ctx, o.To, c)
		if err != nil {
			return proposal{}, err
		}
		i := earlier(history)
		if sequence != 0 {
			i = slices.IndexFunc(history, func(r destination.Record) bool { return r.Head.Sequence == sequence })
		}
		if i < 0 && sequence != 0 {
			return proposal{}, fmt.Errorf("channel %q at %s has no release %d: satchel history lists those that it keeps", c.Name, o.To, sequence)
		}
		if i < 0 {
			return proposal{}, fmt.Errorf("channel %q at %s has no earlier release to go back to", c.Name, o.To)
		}
		target := beforeRollout(history[i:])
		change := destination.Change{Ranges: target.Indexes, Action: fmt.Sprintf("rollback to %d", target.Sequence), Restores: target.Sequence, Basis: target.Basis}
		return proposal{Change: change, source: target}, o.trust(c.Name, target)
	})
}

// earlier returns the place of the newest release with other content than the current
// one, passing over those that were rolled back, or -1. History has the newest first.
// During a rollout that is the current head, which also names what came before.
func earlier(history []destination.Record) int {
	if len(history) > 0 && history[0].Head.Rollout != nil {
		return 0
	}
	ceiling := ^uint64(0)
	for i, r := range history {
		if r.Head.Sequence > ceiling {
			continue
		}
		if !destination.SameContent(r.Head.Indexes, history[0].Head.Indexes) {
			return i
		}
		if r.Restores != 0 {
			ceiling = r.Restores
		}
	}
	return -1
}

// beforeRollout returns the first head of a history or, if that is in a rollout, the
// head whose content the other players stayed on, as far as the history reaches.
func beforeRollout(history []destination.Record) *release.Head {
	head := history[0].Head
	for _, r := range history[1:] {
		if head.Rollout == nil || !destination.SameContent(r.Head.Indexes, head.Indexes) {
			break
		}
		head = r.Head
	}
	return head
}
