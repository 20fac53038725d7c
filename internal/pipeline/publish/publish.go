// Package publish moves releases to a destination and between its channels, and prunes
// what none of them needs.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// Options is what Publish, Promote, Rollback and SetRollout have in common.
type Options struct {
	To      destination.ReadWriter
	Channel string
	Signers destination.Signers

	// MustSign refuses to write an unsigned head, even as a channel's first.
	MustSign bool

	// Percent is the share of players to whom Publish and Promote give the release.
	// Zero means all, and refuses a channel that is in a rollout.
	Percent float64

	// Strict refuses a release that has [Result.Losses] or [Result.TakenBack].
	Strict bool

	// DryRun writes nothing.
	DryRun bool

	// Drop lists ranges to remove from the channel, by their lowest version.
	Drop []string

	// Trust, if set, must accept each head at the destination that the new one draws on.
	Trust func(channel string, head *release.Head) error

	// Progress, if set, is told from any goroutine how many bytes are uploaded.
	Progress func(done, total int64)
}

// A Result describes what was done, or in a dry run what would be.
type Result struct {
	// Outcome has no Head in a dry run that would change the channel.
	destination.Outcome

	// Before is what every player could get. After is the newest that any player gets now.
	Before, After []release.Range
	Uploads       []release.File

	// Rollout is the one that runs now. EndedRollout reports that one ran, and none does.
	Rollout      *release.Rollout
	EndedRollout bool

	// Losses warns of what games that are already shipped can no longer load.
	Losses problem.List

	// TakenBack is the release that took back the content which players now get again, or zero.
	TakenBack uint64

	// Restores is the sequence that a rollback went back to.
	Restores uint64
}

// Publish copies the release that a head names from a built folder to a destination: what
// the destination lacks first, and the head last. Ranges that only the destination has stay.
func Publish(ctx context.Context, from *destination.Folder, head *release.Head, o Options) (*Result, error) {
	return o.update(ctx, from, func(c *destination.Channel) (destination.Change, error) {
		return o.offer(ctx, c, head, "publish")
	})
}

// Promote gives a channel the release of another at the same destination.
func Promote(ctx context.Context, from string, o Options) (*Result, error) {
	return o.update(ctx, nil, func(c *destination.Channel) (destination.Change, error) {
		head, err := destination.ReadHead(ctx, o.To, from)
		if err == nil {
			err = o.trust(from, head)
		}
		if err != nil {
			return destination.Change{}, err
		}
		return o.offer(ctx, c, head, fmt.Sprintf("promote from %s %d", from, head.Sequence))
	})
}

func (o Options) checkSigners(c *destination.Channel) error {
	if o.MustSign && len(o.Signers) == 0 {
		return errors.New("players with the --public-key would refuse an unsigned head: add --sign KEYFILE")
	}
	return c.CheckSigners(o.Signers)
}

func (o Options) trust(channel string, head *release.Head) error {
	if o.Trust == nil || head == nil {
		return nil
	}
	return o.Trust(channel, head)
}

// update writes the head that decide asks for, after making sure that the destination has
// every file that it names. from, which may be nil, supplies missing ones.
func (o Options) update(ctx context.Context, from *destination.Folder, decide func(*destination.Channel) (destination.Change, error)) (*Result, error) {
	channel, err := destination.ReadChannel(ctx, o.To, o.Channel)
	if err != nil {
		return nil, err
	}
	change, err := decide(channel)
	if err != nil {
		return nil, err
	}
	if change.Restores == 0 { // a rollback takes nothing from the current head
		if err := o.trust(channel.Name, channel.Head); err != nil {
			return nil, err
		}
	}
	change.Signers = o.Signers
	result := newResult(channel, change)
	if result.Changed {
		if err := o.checkSigners(channel); err != nil {
			return nil, err
		}
	}
	if !o.DryRun {
		done, err := destination.MarkBusy(ctx, o.To, destination.Writer)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	if result.Uploads, err = o.missing(ctx, from, slices.Concat(change.Ranges, result.After)); err != nil {
		return nil, err
	}
	if result.Losses, err = findLosses(ctx, o.sources(from), result.Before, result.After); err != nil {
		return nil, err
	}
	if o.Strict && len(result.Losses) > 0 {
		return nil, fmt.Errorf("--strict refuses this release, since shipped games may ask for what it lacks. Put that back, or build with a new --min-client-version:\n%w", result.Losses)
	}
	if change.Restores == 0 { // a rollback names an old release on purpose
		history, _ := destination.History(ctx, o.To, channel) // a damaged one must not hold up a fix
		result.TakenBack = findTakenBack(ctx, o.sources(from), history, result.After)
	}
	if o.Strict && result.TakenBack != 0 {
		return nil, fmt.Errorf("--strict refuses this content, since release %d of channel %q took it back: fix it first, or leave out --strict if it was good after all", result.TakenBack, channel.Name)
	}
	if o.DryRun {
		return result, nil
	}
	if err := o.upload(ctx, from, result.Uploads); err != nil {
		return nil, err
	}
	result.Outcome, err = destination.WriteHead(ctx, o.To, channel, change)
	return result, err
}

// newResult describes a change that is yet to be made.
func newResult(c *destination.Channel, change destination.Change) *Result {
	r := &Result{
		Before: c.Ranges(), After: change.Ranges, Restores: change.Restores,
		Rollout: change.Rollout, EndedRollout: c.Rollout() != nil && change.Rollout == nil,
	}
	r.Changed, r.Keys = !c.Holds(change), change.Signers.After(c.Head)
	if change.Rollout != nil {
		r.After = change.Rollout.Indexes
	}
	if !r.Changed {
		r.Head = c.Head
	}
	return r
}
