package publish

import (
	"context"
	"errors"
	"io/fs"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// checkLocks makes sure that new content defeats no lock of any channel, since they share their files.
func (r *review) checkLocks(ctx context.Context) error {
	if r.origin == nil {
		return nil
	}
	heads, err := r.currentHeads(ctx)
	if err != nil {
		return err
	}
	next := &release.Head{Channel: r.channel.Name, Indexes: r.result.After, Basis: r.source.Basis}
	breaches, lost, err := inspect.Breaches(ctx, r.files, next, heads, nil)
	for _, err := range lost {
		r.warn("cannot tell whether locked content becomes readable: %v", err)
	}
	r.breached = map[string]bool{}
	for _, b := range breaches {
		r.breached[b.Bundle] = true
		r.found(Loss, b.What, b.Advice)
	}
	return err
}

// currentHeads goes on without another channel's damaged head, which must not hold up a fix.
func (r *review) currentHeads(ctx context.Context) (heads []*release.Head, _ error) {
	names, err := destination.Channels(ctx, r.To)
	if err != nil {
		return nil, err
	}
	if r.channel.Head != nil {
		heads = append(heads, r.channel.Head)
	}
	for _, name := range names {
		if name == r.channel.Name {
			continue
		}
		data, _, err := r.To.Get(ctx, destination.HeadPath(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if head, err := release.DecodeHead(data); err != nil {
			r.warn("cannot tell what channel %q has locked: %v", name, err)
		} else {
			heads = append(heads, head)
		}
	}
	return heads, nil
}
