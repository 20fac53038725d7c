package loadertest

import "net/http"

// Script queues faults for path, or for [AnyPath]. Each GET uses up one; the zero Fault lets a
// request through. A path's own script comes first, then AnyPath's, then standing faults.
func (o *Origin) Script(path string, faults ...Fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.scripts[rooted(path)] = append(o.scripts[rooted(path)], faults...)
}

// Always sets the standing fault of path, or of [AnyPath], until [Origin.Heal]. A path's own comes
// first, so the zero Fault exempts it from AnyPath's.
func (o *Origin) Always(path string, fault Fault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.standing[rooted(path)] = fault
}

// Heal removes all scripted and standing faults, and lets silent answers go on. Gates that hold an
// answer stay shut.
func (o *Origin) Heal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.scripts)
	clear(o.standing)
	close(o.healed)
	o.healed = make(chan struct{})
}

// nextFault needs o.mu.
func (o *Origin) nextFault(r *http.Request) Fault {
	keys := []string{r.URL.Path, rooted(AnyPath)}
	for _, key := range keys {
		if script := o.scripts[key]; len(script) > 0 && r.Method == http.MethodGet {
			o.scripts[key] = script[1:]
			return script[0]
		}
	}
	for _, key := range keys {
		if fault, ok := o.standing[key]; ok {
			return fault
		}
	}
	return Fault{}
}
