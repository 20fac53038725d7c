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

	// Allow has the hazards that are meant. Any other refuses the release.
	Allow map[Hazard]bool

	// Strict refuses a release that has [Result.Warnings].
	Strict bool

	// Message goes into the history.
	Message string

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

	Warnings problem.List

	// Allowed describes the hazards that were found, and are meant.
	Allowed []string

	// Restores is the sequence that a rollback went back to.
	Restores uint64
}

// Publish copies the release that a head names from a built folder to a destination: what
// the destination lacks first, and the head last. Ranges that only the destination has stay.
func Publish(ctx context.Context, from *destination.Folder, head *release.Head, o Options) (*Result, error) {
	return o.update(ctx, from, func(c *destination.Channel) (proposal, error) {
		change, err := o.offer(c, head, "publish")
		return proposal{change, head, from}, err
	})
}

// Promote gives a channel the release of another at the same destination.
func Promote(ctx context.Context, from string, o Options) (*Result, error) {
	return o.update(ctx, nil, func(c *destination.Channel) (proposal, error) {
		head, err := destination.ReadHead(ctx, o.To, from)
		if err == nil {
			err = o.trust(from, head)
		}
		if err != nil {
			return proposal{}, err
		}
		change, err := o.offer(c, head, fmt.Sprintf("promote from %s %d", from, head.Sequence))
		return proposal{change, head, o.To}, err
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
func (o Options) update(ctx context.Context, from *destination.Folder, decide func(*destination.Channel) (proposal, error)) (*Result, error) {
	channel, err := destination.ReadChannel(ctx, o.To, o.Channel)
	if err != nil {
		return nil, err
	}
	p, err := decide(channel)
	if err != nil {
		return nil, err
	}
	if p.Restores == 0 { // a rollback takes nothing from the current head
		if err := o.trust(channel.Name, channel.Head); err != nil {
			return nil, err
		}
	}
	p.Signers, p.Message = o.Signers, o.Message
	result := newResult(channel, p.Change)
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
	if result.Uploads, err = o.missing(ctx, from, slices.Concat(p.Ranges, result.After)); err != nil {
		return nil, err
	}
	if result.Changed {
		r := review{Options: o, proposal: p, channel: channel, files: o.sources(from), result: result}
		if err := r.run(ctx); err != nil {
			return nil, err
		}
	}
	if o.DryRun {
		return result, nil
	}
	if err := o.upload(ctx, from, result.Uploads); err != nil {
		return nil, err
	}
	result.Outcome, err = destination.WriteHead(ctx, o.To, channel, p.Change)
	return result, err
}

// newResult describes a change that is yet to be made.
func newResult(c *destination.Channel, change destination.Change) *Result {
	r := &Result{
		Before: c.Ranges(), After: change.Ranges, Restores: change.Restores,
		Rollout: change.Rollout, EndedRollout: c.Rollout() != nil && change.Rollout == nil,
	}
	r.Changed = !c.Holds(change)
	if change.Rollout != nil {
		r.After = change.Rollout.Indexes
	}
	if !r.Changed {
		r.Head = c.Head
	}
	return r
}
