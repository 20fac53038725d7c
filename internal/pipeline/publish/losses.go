package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// checkLosses looks for what each range of clients, in a rollout or not, has now and would not
// have afterwards, since shipped code may ask for it. A new range loses nothing, because it is
// for games that were made for it.
func (r *review) checkLosses(ctx context.Context) error {
	for _, old := range r.currentRanges() {
		who := destination.DescribeRange(old.MinVersion)
		if !holds(r.channel.Ranges(), old) {
			who = "the rollout's " + who
		}
		next, served := destination.IndexFor(r.result.After, old)
		dropped := slices.ContainsFunc(r.Drop, func(version string) bool {
			return release.CompareVersions(destination.RangeName(version), old.MinVersion) == 0
		})
		switch {
		case !served && !dropped:
			r.lose(who+" lose all content", "Build with --min-client-version "+cmp.Or(old.MinVersion, "0"))
		case r.origin != nil && !dropped && destination.FindRange(r.result.After, old.MinVersion) < 0:
			r.lose(who+" lose their range, and get the content of older games", "Build with --min-client-version "+old.MinVersion)
		}
		if !served || next.SHA256 == old.SHA256 {
			continue
		}
		had, err := inspect.Open(ctx, r.files, old.Object)
		if destination.IsLost(err) {
			r.warn("cannot tell what %s lose: %v", who, err)
			continue
		} else if err != nil {
			return err
		}
		gets, err := inspect.Open(ctx, r.files, next)
		if err != nil {
			return err
		}
		if err := r.compareIndexes(ctx, who, had, gets); destination.IsLost(err) {
			r.warn("cannot tell what %s lose: %v", who, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *review) compareIndexes(ctx context.Context, who string, had, gets *inspect.Index) error {
	hadOpen, hadErr := had.Unlocked(ctx, nil)
	getsOpen, getsErr := gets.Unlocked(ctx, nil)
	if err := errors.Join(hadErr, getsErr); err != nil {
		return err
	}
	loss := audit.Losses(hadOpen, getsOpen, time.Now())
	r.loseNames(who, "concept", loss.Concepts)
	r.loseNames(who, "bundle", loss.Bundles)
	for _, was := range hadOpen.Locks {
		if err := r.compareLocks(ctx, who, was, had, gets); err != nil {
			return err
		}
	}
	return nil
}

// compareLocks looks for what the holders of a key lose. It has no key, so it can only count concepts.
func (r *review) compareLocks(ctx context.Context, who string, was release.Lock, had, gets *inspect.Index) error {
	is, _ := gets.Lock(was.Bundle)
	switch {
	case r.breached[was.Bundle]:
		return nil // advice about a mere loss would make it look safe
	case is.KeyID != was.KeyID:
		r.loseNames(who, "locked bundle", []string{was.Bundle})
		return nil
	}
	before, beforeErr := had.Inventory(ctx, was)
	after, afterErr := gets.Inventory(ctx, is)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	oldOutline, nextOutline := release.Outlines(before, after)
	old, oldErr := had.Outlined(oldOutline)
	next, nextErr := gets.Outlined(nextOutline)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return err
	}
	if lost := audit.Losses(old, next, time.Now()).Concepts; len(lost) > 0 {
		r.lose(fmt.Sprintf("locked bundle %s loses %s for some or all %s", was.Bundle, units.Count(len(lost), "concept"), who),
			"Shipped games may ask for that: satchel diff with --key lists it")
	}
	return nil
}

func (r *review) loseNames(who, noun string, names []string) {
	if len(names) > 0 {
		r.lose(fmt.Sprintf("%s lose %s: %s", who, units.Count(len(names), noun), inspect.ListNames(names)),
			"Shipped games may ask for that: put it back or, if they state their version, build with a new --min-client-version")
	}
}

// lose refuses new content. A way back must stay open, and a rollout's loss was allowed at its start.
func (r *review) lose(what, advice string) {
	if r.origin != nil {
		r.found(Loss, what, advice)
	} else {
		r.warn("%s", what)
	}
}

// currentRanges returns the ranges that any player gets now, each once.
func (r *review) currentRanges() []release.Range {
	ranges := slices.Clone(r.channel.Ranges())
	if running := r.channel.Rollout(); running != nil {
		for _, chosen := range running.Indexes {
			if !holds(ranges, chosen) {
				ranges = append(ranges, chosen)
			}
		}
	}
	return ranges
}
