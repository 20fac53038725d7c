package devserver

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/dev/treewatch"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// update serves the next edition after some paths have changed.
func (s *Server) update(ctx context.Context, paths []string) error {
	began := time.Now()
	if d, ok := s.findEdits(ctx, paths); ok {
		old := s.Edition()
		s.publish(&Edition{Problems: old.Problems, rebuilt: old.rebuilt, sources: old.sources, files: old.files}, d, began)
		return nil
	}
	return s.rebuild(ctx, paths, began)
}

// findEdits handles the usual save, which replaces sound files with sound ones, without
// looking at the rest of the index. For any other change ok is false.
func (s *Server) findEdits(ctx context.Context, paths []string) (d difference, ok bool) {
	if s.overlay != nil || s.needsScan {
		return d, false
	}
	edits, ok := s.planner.Edits(ctx, paths...)
	if !ok || len(s.Edition().edits)+len(edits) > maxEdits {
		return d, false
	}
	d.edits = map[variantPlace]edit{}
	for _, e := range edits {
		place, ok := s.checkEdit(e)
		if !ok {
			return d, false
		}
		if e.New.SHA256 != e.Old.SHA256 {
			d.changed, d.edits[place] = append(d.changed, e.Concept), edit{object: e.New, source: e.Source}
		}
	}
	slices.Sort(d.changed)
	d.changed = slices.Compact(d.changed)
	return d, true
}

// checkEdit copies an edit's new object. It reports whether games have the old one, and
// whether both are sound.
func (s *Server) checkEdit(e scan.Edit) (variantPlace, bool) {
	current := s.Edition()
	c := conceptNamed(current.rebuilt, e.Concept)
	served, ok := objectFor(c, e.When)
	if !ok || e.New.Size > eagerBytes {
		return variantPlace{}, false
	}
	place := variantPlace{c.Name, slices.IndexFunc(c.Variants, func(v release.Variant) bool { return sameCondition(v.When, e.When) })}
	if earlier, ok := current.edits[place]; ok {
		served = earlier.object
	}
	f := &fresh{concept: c, variant: place.variant, object: e.New, source: e.Source}
	s.lastGood.examine(f)
	return place, served.SHA256 == e.Old.SHA256 && s.lastGood.isGood(c.Name, served) && f.err == nil && f.fault.File == ""
}

// rebuild makes the whole index again, reading only the paths that have changed.
func (s *Server) rebuild(ctx context.Context, paths []string, began time.Time) error {
	if err := s.replan(ctx, paths); err != nil {
		return err
	}
	served := new(release.Index)
	if old := s.Edition(); old != nil {
		served = old.Index()
	}
	if s.overlay == nil {
		s.lastGood.last = served // with the edits since the last rebuild
	}
	x, problems, later := s.lastGood.apply(ctx, s.plan)
	if s.overlay != nil {
		x, problems = s.layOver(ctx, x, problems)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	sources := s.plan.Sources
	s.publish(&Edition{Problems: append(problems, s.blockers...).Sorted(), rebuilt: x, sources: sources, files: s.plan.Files}, compareIndexes(served, x), began)
	s.workers.Go(func() {
		for _, o := range slices.Backward(later) {
			if ctx.Err() == nil && o.Size <= eagerBytes {
				_ = s.copies.keep(o, sources[o.SHA256]) // a request for it tries again, and reports
			}
		}
	})
	return nil
}

// replan tells the planner of changes. A broken manifest is kept from it, so that the
// last good one stays in force and other saves still show.
func (s *Server) replan(ctx context.Context, paths []string) (err error) {
	isGlobal := func(p string) bool { return p == treewatch.Everything || p == config.FileName }
	s.needsScan = s.needsScan || slices.ContainsFunc(paths, isGlobal)
	if s.needsScan {
		s.blockers = s.findBlockers()
		if len(s.blockers) == 0 || s.plan == nil {
			paths, s.needsScan, s.blockers = []string{treewatch.Everything}, false, nil
		} else if paths = slices.DeleteFunc(slices.Clone(paths), isGlobal); len(paths) == 0 {
			return nil
		}
	}
	if _, err := os.Stat(s.planner.Root()); err != nil && s.plan != nil {
		s.needsScan, s.blockers = true, s.findBlockers()
		return nil
	}
	p, err := s.planner.Update(ctx, paths...)
	if err == nil {
		s.plan = p
	}
	return err
}

func (s *Server) findBlockers() (found problem.List) {
	if _, err := os.Stat(s.planner.Root()); err != nil {
		found.Add("", 0, "the source folder is gone%s", keptNote)
		return found
	}
	data, err := os.ReadFile(filepath.Join(s.planner.Root(), config.FileName))
	if err != nil || len(s.lastGood.last.Concepts) == 0 {
		return nil // the planner reports it, and there is nothing to lose
	}
	_, problems := config.Parse(data)
	for _, p := range problems {
		if !p.Warning {
			found.Add(p.File, p.Line, "%s%s", p.Message, keptNote)
		}
	}
	return found
}
