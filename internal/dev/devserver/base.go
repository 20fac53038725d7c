package devserver

import (
	"context"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/dev/overlay"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// baseTimeout bounds the download of a published object that a rebuild waits for.
const baseTimeout = 3 * time.Second

// A Base is a published release.
type Base struct {
	Site  destination.Reader
	Index *release.Index
}

// layOver returns the base with the local index over it.
func (s *Server) layOver(ctx context.Context, local *release.Index, problems problem.List) (*release.Index, problem.List) {
	m := s.plan.Manifest
	x, more := s.overlay.Apply(overlay.Local{Index: local, Absent: s.plan.Absent, Mapped: len(m.Assets)+len(m.Generators) > 0})
	if len(s.lastGood.faults) > 0 {
		s.keepPublished(ctx, x, problems)
	}
	return x, append(problems, more...)
}

// keepPublished makes a published object the last good version of a local file that has
// never been sound, and rewords that file's problem.
func (s *Server) keepPublished(ctx context.Context, x *release.Index, problems problem.List) {
	faults := map[release.Digest][]problem.Problem{}
	for u, fault := range s.lastGood.faults {
		faults[u.digest] = append(faults[u.digest], fault)
	}
	for i := range x.Concepts {
		c := &x.Concepts[i]
		for n, v := range c.Variants {
			for _, fault := range faults[v.SHA256] {
				old, ok := objectFor(conceptNamed(s.options.Base.Index, c.Name), v.When)
				if !ok || old.SHA256 == v.SHA256 || !s.isSound(ctx, old, fault.File) {
					continue
				}
				c.Variants[n] = variantFor(conceptNamed(s.options.Base.Index, c.Name), v.When) // the overlay has given an edited concept a list of its own
				if at := slices.Index(problems, asIs(fault)); at >= 0 {
					problems[at].Message, problems[at].Warning = fault.Message+keptNote, false
				}
			}
		}
	}
}

// isSound reports whether a published object would be a good file of that name. One that
// cannot be examined is taken to be.
func (s *Server) isSound(ctx context.Context, o release.Object, file string) bool {
	key := use{file, o.SHA256}
	sound, known := s.examined[key]
	if !known && o.Size <= maxExamined {
		ctx, cancel := context.WithTimeout(ctx, baseTimeout)
		defer cancel()
		data, err := destination.ReadObject(ctx, s.options.Base.Site, o)
		sound, known = err != nil || examinerFor(file)(data) == nil, true
		s.examined[key] = sound
	}
	return sound || !known
}
