package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// budgeted returns the bundles that have a budget.
func (w *writer) budgeted() []config.Bundle {
	return slices.DeleteFunc(slices.Clone(w.plan.Manifest.Bundles), func(b config.Bundle) bool { return b.Budget == 0 })
}

// withBudgets adds the budgets to a fingerprint, so that a changed one is checked although no content has changed.
func (w *writer) withBudgets(planned release.Digest) release.Digest {
	for _, b := range w.budgeted() {
		planned = release.Sum(fmt.Append(nil, planned, b.Name, b.Budget))
	}
	return planned
}

// checkBudgets measures the index that has just been staged.
func (w *writer) checkBudgets(ctx context.Context, staged release.Object) error {
	budgeted := w.budgeted()
	if len(budgeted) == 0 {
		return nil
	}
	x, err := inspect.Open(ctx, w.out.files, staged)
	if err == nil {
		x, err = x.Unlocked(ctx, w.BundleKeys)
	}
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for _, size := range x.Measure(nil).Bundles {
		sizes[size.Name] = size.Download
	}
	var problems problem.List
	for _, b := range budgeted {
		if over := sizes[b.Name] - b.Budget; over > 0 {
			problems.Add(config.FileName, b.BudgetLine, "bundle %q is a download of %s, which is %s above its budget of %s: make it smaller, or raise the budget",
				b.Name, units.Bytes(sizes[b.Name]), units.Bytes(over), units.Bytes(b.Budget))
		}
	}
	return problems.Err()
}
