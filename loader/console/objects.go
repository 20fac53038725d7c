package console

import (
	"maps"
	"slices"
	"sync"
)

// Register offers tools an object of the game's, to hold, read and watch, until unregister is
// called or another object takes its name. The console calls read inside
// [loader.Loader.Update], and encodes its result there as JSON, so read may return the
// game's live state. It is called only when a tool asks: ten times a second for a watcher.
func (s *Server) Register(name string, read func() any) (unregister func()) {
	o := &object{read}
	s.objects.mu.Lock()
	defer s.objects.mu.Unlock()
	if s.objects.byName == nil {
		s.objects.byName = map[string]*object{}
	}
	s.objects.byName[name] = o
	return func() {
		s.objects.mu.Lock()
		defer s.objects.mu.Unlock()
		if s.objects.byName[name] == o {
			delete(s.objects.byName, name)
		}
	}
}

// An object's address is its identity.
type object struct{ read func() any }

type objects struct {
	mu     sync.Mutex // guards the fields below
	byName map[string]*object
}

func (o *objects) find(name string) *object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byName[name]
}

func (o *objects) names() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.byName))
}
