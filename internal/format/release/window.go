package release

import (
	"slices"
	"time"
)

// A Window sets a variable from one instant up to, but not including, another.
// A zero time leaves that end open. Of two that overlap, the first wins.
type Window struct {
	Variable string    `json:"variable"`
	Value    string    `json:"value"`
	From     time.Time `json:"from,omitzero"`
	Until    time.Time `json:"until,omitzero"`

	// Yearly opens the window again on the same dates of every later year.
	Yearly bool `json:"yearly,omitempty"`

	// Repeat marks a later year of a yearly window, which some published indexes write out.
	// [DecodeIndex] drops these, since Yearly says the same.
	Repeat bool `json:"repeat,omitempty"`
}

// At returns the window that matters at t: the window itself or, of a yearly one, the
// year that is open at t or opens next.
func (w Window) At(t time.Time) Window {
	if !w.Yearly {
		return w
	}
	years := max(t.UTC().Year()-w.Until.Year(), 0)
	if !w.after(years).Until.After(t) {
		years++
	}
	return w.after(years)
}

// Ended reports whether the window has closed for good at t.
func (w Window) Ended(t time.Time) bool { return !w.Until.IsZero() && !w.At(t).Until.After(t) }

// OpenAt reports whether the window sets its variable at t.
func (w Window) OpenAt(t time.Time) bool { return !t.Before(w.At(t).From) && !w.Ended(t) }

func (w Window) after(years int) Window {
	return Window{Variable: w.Variable, Value: w.Value, From: w.From.AddDate(years, 0, 0), Until: w.Until.AddDate(years, 0, 0)}
}

func withoutRepeats(windows []Window) []Window {
	return slices.DeleteFunc(windows, func(w Window) bool { return w.Repeat })
}
