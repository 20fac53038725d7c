package cache

import "sync"

// liveRuns holds the runs that a persistent store has begun, so that each ends only once, and
// at the latest with the store.
type liveRuns struct {
	mu     sync.Mutex // guards the fields below, and is held while a run begins or ends
	closed bool
	ends   map[*func(clean bool)]bool
}

// begin calls note, which writes a run's note and returns what ends it, or nil if it cannot.
func (r *liveRuns) begin(note func() (end func(clean bool))) func(clean bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var end func(bool)
	if !r.closed {
		end = note()
	}
	if r.ends == nil {
		r.ends = map[*func(bool)]bool{}
	}
	if end != nil {
		r.ends[&end] = true
	}
	return func(clean bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.ends[&end] {
			delete(r.ends, &end)
			end(clean)
		}
	}
}

// close leaves every run behind, as dead.
func (r *liveRuns) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for end := range r.ends {
		(*end)(false)
	}
	r.closed, r.ends = true, nil
}
