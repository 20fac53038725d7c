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

// maxNames is how many concepts the line for one rebuild names.
const maxNames = 3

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
	now := make(map[problem.Problem]bool, len(e.Problems))
	var unseen problem.List
	for _, p := range e.Problems {
		if now[p] = true; !r.known[p] {
			unseen = append(unseen, p)
		}
	}
	for _, line := range unseen.Lines() {
		r.log.Print(line)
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
