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

// A Hazard is a way in which a release can hurt shipped games. It is refused unless it is
// allowed. Its value is the name of the flag that allows it.
type Hazard string

// The hazards.
const (
	Loss       Hazard = "allow-loss"        // players lose a concept, a bundle or their range, or a lock is defeated
	Stale      Hazard = "allow-stale"       // it undoes a release that its build did not know
	RolledBack Hazard = "allow-rolled-back" // its content was rolled back or withdrawn
	KeyChange  Hazard = "allow-key-change"  // its keys are not those of the heads that it follows
)

// A proposal is the next head of a channel, and what it is made from.
type proposal struct {
	destination.Change

	// source is the head that gives its content, unless that is the channel's own.
	source *release.Head

	// origin has the source's history. It is nil unless the content is new to the channel.
	origin destination.ReadWriter
}

// A review looks for the hazards of one proposal.
type review struct {
	Options
	proposal
	channel *destination.Channel
	files   destination.Reader
	result  *Result

	history       []destination.Record // the newest first
	sourceHistory []destination.Record // before the source, the newest first
	breached      map[string]bool      // the locked bundles that have been reported
	refusals      problem.List
}

// run fills in the result's warnings, and returns an error that has every refusal.
func (r *review) run(ctx context.Context) error {
	if err := r.readHistories(ctx); err != nil {
		return err
	}
	r.checkKeys()
	if err := r.checkLocks(ctx); err != nil {
		return err
	}
	if err := r.checkLosses(ctx); err != nil {
		return err
	}
	if r.origin != nil {
		returning, err := r.checkTakenBack(ctx)
		if err == nil {
			err = r.checkStale(ctx, returning)
		}
		if err != nil {
			return err
		}
	}
	if r.Strict && len(r.result.Warnings) > 0 {
		r.refusals = append(r.refusals, r.result.Warnings...)
		r.refusals.Add("", 0, "--strict refuses a release that has warnings")
	}
	if len(r.refusals) > 0 {
		return fmt.Errorf("channel %q stays as it is, because of %w", r.channel.Name, r.refusals)
	}
	return nil
}

// readHistories goes on without a damaged record, which must not hold up a fix.
func (r *review) readHistories(ctx context.Context) (err error) {
	if r.history, err = destination.History(ctx, r.To, r.channel); errors.Is(err, destination.ErrBadRecord) {
		r.warn("the checks against earlier releases are incomplete: %v", err)
	} else if err != nil {
		return err
	}
	if r.source == nil {
		return nil
	}
	records := r.history
	if r.origin != nil {
		records, err = destination.History(ctx, r.origin, &destination.Channel{Name: r.source.Channel})
		if err != nil && !errors.Is(err, destination.ErrBadRecord) {
			return err
		}
	}
	r.sourceHistory = slices.DeleteFunc(slices.Clone(records), func(old destination.Record) bool { return old.Head.Sequence >= r.source.Sequence })
	return nil
}

// found reports a hazard: what would happen, and what to do about it.
func (r *review) found(h Hazard, what, advice string) {
	if r.Allow[h] {
		r.result.Allowed = append(r.result.Allowed, what)
	} else {
		r.refusals.Add("", 0, "%s\n  %s. If this is meant, add --%s.", what, advice, h)
	}
}

func (r *review) warn(format string, args ...any) { r.result.Warnings.Warn("", 0, format, args...) }
