package audit

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// warnOfEndedWindows reports each value that date windows once gave a variable, and will
// not give it again.
func warnOfEndedWindows(windows []release.Window, now time.Time, suffix string, problems *problem.List) {
	for _, w := range windows {
		followed := slices.ContainsFunc(windows, func(other release.Window) bool {
			return other.Variable == w.Variable && other.Value == w.Value && (!other.Ended(now) || other.Until.After(w.Until))
		})
		if !followed {
			problems.Warn("", 0, "the date window for %s=%s ended on %s%s: give it new dates, add yearly = true, or remove it with its variants",
				w.Variable, w.Value, w.Until.Format(time.DateOnly), suffix)
		}
	}
}
