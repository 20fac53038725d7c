// Package publish moves releases to a destination and between its channels, and prunes
// what none of them needs.
package publish

import (
	"context"
	"crypto/ed25519"
	"fmt"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Options is what Publish, Promote and Rollback have in common.
type Options struct {
	To      destination.ReadWriter
	Channel string
	Key     ed25519.PrivateKey // nil leaves the head unsigned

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

	Before, After []release.Range
	Uploads       []release.File

	// Restores is the sequence that a rollback went back to.
	Restores uint64
}

// Publish copies the release that a head names from a built folder to a destination: what
// the destination lacks first, and the head last. Ranges that only the destination has stay.
func Publish(ctx context.Context, from *destination.Folder, head *release.Head, o Options) (*Result, error) {
	return o.update(ctx, from, func(c *destination.Channel) (destination.Change, error) {
		ranges, err := o.merge(ctx, c, head.Indexes)
		return destination.Change{Ranges: ranges, Action: "publish"}, err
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
		ranges, err := o.merge(ctx, c, head.Indexes)
		return destination.Change{Ranges: ranges, Action: fmt.Sprintf("promote from %s %d", from, head.Sequence)}, err
	})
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
	change.Key = o.Key
	result := &Result{Before: channel.Ranges(), After: change.Ranges, Restores: change.Restores}
	result.OtherKey = destination.SignedByOther(channel.Head, o.Key)
	result.Changed = !channel.Holds(change.Ranges, o.Key)
	if !result.Changed {
		result.Head = channel.Head
	} else if err := channel.CheckKey(o.Key); err != nil {
		return nil, err
	}
	if !o.DryRun {
		done, err := destination.MarkBusy(ctx, o.To, destination.Writer)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	if result.Uploads, err = o.missing(ctx, from, change.Ranges); err != nil || o.DryRun {
		return result, err
	}
	if err := o.upload(ctx, from, result.Uploads); err != nil {
		return nil, err
	}
	result.Outcome, err = destination.WriteHead(ctx, o.To, channel, change)
	return result, err
}
