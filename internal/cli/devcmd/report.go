package devcmd

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// One rebuild prints at most this many names and problems.
const (
	maxNames    = 3
	maxProblems = 20
)

// A reporter prints what each rebuild changed.
type reporter struct {
	log   *log.Logger
	known map[problem.Problem]bool // nil before the first build
}

func (r *reporter) warn(err error) { r.log.Print("warning: ", err) }

func (r *reporter) built(e *devserver.Edition) {
	clock, took := e.Built.Format(time.TimeOnly), max(e.Took, time.Millisecond).Round(time.Millisecond)
	if r.known == nil {
		r.log.Printf("Built %s in %v.", units.Count(len(e.Index().Concepts), "concept"), took)
	} else if len(e.Changed) > 0 {
		r.log.Printf("%s updated %s (%v)", clock, list(e.Changed), took)
	}
	if len(e.Removed) > 0 {
		r.log.Printf("%s removed %s", clock, list(e.Removed))
	}
	now, unseen := make(map[problem.Problem]bool, len(e.Problems)), 0
	for _, p := range devserver.ErrorsFirst(e.Problems) {
		now[p] = true
		if !r.known[p] {
			unseen++
			if unseen <= maxProblems {
				r.log.Print(p)
			}
		}
	}
	if unseen > maxProblems {
		r.log.Printf("and %d more, which the inspector lists", unseen-maxProblems)
	}
	if len(now) == 0 && len(r.known) > 0 {
		r.log.Printf("%s no problems are left", clock)
	}
	r.known = now
}

func list(names []string) string {
	text := strings.Join(names[:min(len(names), maxNames)], ", ")
	if len(names) > maxNames {
		text += fmt.Sprintf(" and %d more", len(names)-maxNames)
	}
	return text
}
