package handles

import "github.com/satchel/satchel/cache"

// A State is how far an entry has come.
type State int

// The states. Package loader documents them.
const (
	Pending State = iota
	Interim
	Ready
	Failed
	Released
)

func (s State) String() string {
	return [...]string{"pending", "interim", "ready", "failed", "released"}[s]
}

// A Status is what the game sees of an entry. It never changes: a new one replaces it.
type Status struct {
	State   State
	Decoded Decoded // nil unless the state is Interim or Ready
	Err     error
}

var (
	pending  = &Status{}
	released = &Status{State: Released, Err: cache.ErrClosed}
)
