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

	// Repeat marks a later year of a yearly window, written out for clients that do not
	// know Yearly. [Index.Encode] adds these, and [DecodeIndex] drops them.
	Repeat bool `json:"repeat,omitempty"`
}

// Repeats are written for these years. They are fixed, and not taken from the clock, so
// that a source always builds to the same index.
const firstRepeatYear, lastRepeatYear = 2025, 2050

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

// withRepeats puts the later years of each yearly window right after it, which keeps
// the order in which windows win.
func withRepeats(windows []Window) (all []Window) {
	for _, w := range windows {
		all = append(all, w)
		for year := max(w.From.Year()+1, firstRepeatYear); w.Yearly && year <= lastRepeatYear; year++ {
			repeat := w.after(year - w.From.Year())
			repeat.Repeat = true
			all = append(all, repeat)
		}
	}
	return all
}

func withoutRepeats(windows []Window) []Window {
	return slices.DeleteFunc(windows, func(w Window) bool { return w.Repeat })
}
