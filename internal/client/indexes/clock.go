package indexes

import (
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// viewOf returns a snapshot as the profile sees it now. That is old, if nothing
// that bears on it has changed. The lock is held.
func (s *Shelf) viewOf(snap *view.Snapshot, old *view.View) *view.View {
	p := s.profile
	if p.Time.IsZero() {
		p.Time = time.Now()
	}
	if old != nil && old.Snapshot == snap && sameProfile(old.Profile, p) &&
		len(snap.Index.Changes(old.Profile.Time)) == len(snap.Index.Changes(p.Time)) {
		return old
	}
	v, _ := snap.View(p) // the profile was validated when it was set
	return v
}

// sameProfile compares all but the time.
func sameProfile(a, b index.Profile) bool {
	return a.Language == b.Language && a.Quality == b.Quality && a.Platform == b.Platform &&
		a.User == b.User && a.ClientVersion == b.ClientVersion && a.DefaultLanguage == b.DefaultLanguage &&
		maps.Equal(a.Variables, b.Variables) && slices.Equal(a.Qualities, b.Qualities)
}

// followClock changes the view when a date window opens or closes.
func (s *Shelf) followClock() {
	for {
		// Timers stand still while a device sleeps, and people set their clocks.
		changed, wait := s.changed.Next(), time.Minute
		if v := s.view.Load(); v != nil {
			if next := v.Index.Changes(time.Now()); len(next) > 0 {
				wait = min(wait, time.Until(next[0]))
			}
		}
		if !workers.Sleep(s.group.Context(), wait, changed) {
			return
		}
		s.edit(func() {})
	}
}

// horizon is how far ahead core and kept content is fetched for date windows.
const horizon = 14 * 24 * time.Hour

// Ahead returns a view, and the views that date windows will soon turn it into.
func Ahead(v *view.View) []*view.View {
	views, p := []*view.View{v}, v.Profile
	for _, p.Time = range v.Index.Changes(v.Profile.Time) {
		if later, err := v.View(p); err == nil && p.Time.Sub(v.Profile.Time) <= horizon {
			views = append(views, later)
		}
	}
	return views
}
