package devserver

import (
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

const (
	// A head lists this many problems, each cut to this many characters, which keeps it
	// well under release.MaxHeadSize.
	maxHeadProblems = 100
	maxProblemText  = 1000

	// recentIndexes is how many indexes can be downloaded, the current one included.
	recentIndexes = 4
)

// An Edition is what the server offers at one moment. It never changes.
type Edition struct {
	Sequence uint64
	Index    *release.Index
	Problems problem.List

	// Changed and Removed name the concepts that differ from the edition before.
	Changed, Removed []string

	Built time.Time
	Took  time.Duration

	head     []byte
	text     *indexText
	sources  map[release.Digest]string
	replaced chan struct{}
}

// Replaced returns a channel that is closed when there is a later edition.
func (e *Edition) Replaced() <-chan struct{} { return e.replaced }

// Concept returns the concept of that name, or nil.
func (e *Edition) Concept(name string) *release.Concept { return conceptNamed(e.Index, name) }

// publish completes an edition and serves it, unless it equals the current one.
func (s *Server) publish(e *Edition, began time.Time) (err error) {
	if e.text, e.Changed, e.Removed, err = s.encoder.encode(e.Index); err != nil {
		return err
	}
	// The clock keeps a restarted server from repeating a number. Microseconds stay
	// exact in JavaScript.
	e.Built, e.replaced = time.Now(), make(chan struct{})
	e.Sequence, e.Took = uint64(e.Built.UnixMicro()), e.Built.Sub(began)
	old := s.Edition()
	if old != nil {
		if old.text.SHA256 == e.text.SHA256 && slices.Equal(old.Problems, e.Problems) {
			e.Sequence, e.Built, e.Took, e.head, e.replaced = old.Sequence, old.Built, old.Took, old.head, old.replaced
			s.current.Store(e) // its objects may be in other files now
			return nil
		}
		e.Sequence = max(e.Sequence, old.Sequence+1)
	}
	head := release.Head{
		Channel: destination.DefaultChannel, Sequence: e.Sequence, Published: e.Built.UTC(), Dev: true,
		Problems: summarize(e.Problems), Indexes: []release.Range{{Object: e.text.Object}},
	}
	if e.head, err = head.Encode(nil); err != nil {
		return err
	}
	s.mu.Lock()
	s.recent = append([]*indexText{e.text}, s.recent[:min(len(s.recent), recentIndexes-1)]...)
	s.mu.Unlock()
	s.current.Store(e)
	if old != nil {
		close(old.replaced)
	}
	s.options.Built(e)
	return nil
}

// ErrorsFirst returns the problems with the warnings at the end.
func ErrorsFirst(problems problem.List) problem.List {
	faults := slices.DeleteFunc(slices.Clone(problems), func(p problem.Problem) bool { return p.Warning })
	return append(faults, slices.DeleteFunc(slices.Clone(problems), func(p problem.Problem) bool { return !p.Warning })...)
}

func summarize(problems problem.List) (lines []string) {
	for i, p := range ErrorsFirst(problems) {
		if i == maxHeadProblems {
			return append(lines, fmt.Sprintf("and %d more", len(problems)-i))
		}
		lines = append(lines, fmt.Sprintf("%.*s", maxProblemText, p))
	}
	return lines
}
