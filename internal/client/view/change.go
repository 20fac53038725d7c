package view

import "github.com/satchel/satchel/internal/client/workers"

// A Change is a reason for a concept to get a different answer from before. The parts of
// a loader publish changes on one feed, and that is the only way in which a part calls
// those that were built on it.
type Change int

const (
	// Replaced means that there is a new current view: the index, the profile or a date window has changed.
	Replaced Change = iota

	// Improved means that a better copy has arrived for a concept that had a stand-in.
	Improved

	// Overridden means that a tool has replaced a concept's content, or restored it.
	Overridden

	// NetworkBack means that what failed for want of a network is worth trying now.
	NetworkBack
)

// Changes is a loader's feed of changes. A publisher holds no lock that a subscriber takes.
type Changes = workers.Feed[Change]
