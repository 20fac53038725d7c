package publish

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Everyone is the percentage at which a rollout is finished.
const Everyone = 100

// SetRollout changes the percentage of players who get a channel's rollout. [Everyone]
// finishes it, and zero withdraws it.
func SetRollout(ctx context.Context, percent float64, o Options) (*Result, error) {
	return o.update(ctx, nil, func(c *destination.Channel) (p proposal, err error) {
		switch running := c.Rollout(); {
		case running == nil:
			err = fmt.Errorf("channel %q at %s has no rollout: satchel publish --rollout starts one, and satchel rollback takes back one that has finished", c.Name, o.To)
		case percent == 0:
			p.Ranges, p.Action = c.Ranges(), "rollout withdrawn"
		case percent == Everyone:
			p.Ranges, p.Action, p.Basis = running.Indexes, "rollout finished", c.Head.Basis
		default:
			p.Ranges, p.Action, p.Basis = c.Ranges(), fmt.Sprintf("rollout to %v%%", percent), c.Head.Basis
			p.Rollout = &release.Rollout{Percent: percent, Began: running.Began, Indexes: running.Indexes}
		}
		return p, err
	})
}

// offer returns the change that gives the ranges of a source to o.Percent of a channel's
// players. It takes the place of a running rollout, and chooses players in the same
// order, so that a fix reaches those who have the fault.
func (o Options) offer(c *destination.Channel, source *release.Head, action string) (destination.Change, error) {
	running := c.Rollout()
	if source.Rollout != nil {
		return destination.Change{}, fmt.Errorf("the source, channel %q, is in a rollout and so has two releases: first finish or withdraw it with satchel rollout", source.Channel)
	}
	if running != nil && o.Percent == 0 {
		return destination.Change{}, fmt.Errorf("channel %q is in a rollout to %v%% of players: add --rollout %[2]v to give this release to them, or --rollout 100 to give it to everyone", c.Name, running.Percent)
	}
	change := destination.Change{Action: action}
	if source.Basis != nil && source.Basis.Channel != c.Name && c.Name != destination.DefaultChannel {
		change.Basis = source.Basis // for the promotion that may follow
	}
	ranges, err := drop(destination.MergeRanges(c.Ranges(), source.Indexes...), o.Drop)
	if err != nil || o.Percent == 0 || o.Percent == Everyone || destination.SameContent(ranges, c.Ranges()) {
		change.Ranges = ranges
		return change, err
	}
	if c.Head == nil {
		return destination.Change{}, fmt.Errorf("channel %q has no release yet for the other players to stay on: leave out --rollout", c.Name)
	}
	change.Ranges, change.Rollout = c.Ranges(), &release.Rollout{Percent: o.Percent, Indexes: ranges}
	if running != nil {
		change.Rollout.Began = running.Began
	}
	return change, nil
}
