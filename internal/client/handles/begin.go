package handles

import (
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
)

// Most loads find their content local, and wait for nothing but a turn in the pool. Those need no
// goroutine of their own: one goroutine looks at all new loads, and gives one only to the others.

// enqueue has a new load begun. The lock is held.
func (m *Manager) enqueue(l *load) {
	queue := &m.fresh[level(l.entry.class)]
	*queue = append(*queue, l)
	if !m.beginning {
		m.beginning = m.group.Go(m.beginLoads)
	}
}

// nextFresh returns the most urgent load that has yet to begin, or nil. The lock is held.
func (m *Manager) nextFresh() *load {
	for i := range m.fresh {
		for queue := &m.fresh[i]; len(*queue) > 0; {
			l := (*queue)[0]
			if (*queue)[0], *queue = nil, (*queue)[1:]; !l.ended {
				return l
			}
		}
	}
	return nil
}

func (m *Manager) beginLoads() {
	for pacer := view.Pacer(0); ; pacer.Step() {
		m.mu.Lock()
		l := m.nextFresh()
		if m.beginning = l != nil && m.group.Context().Err() == nil; !m.beginning {
			m.mu.Unlock()
			return
		}
		v, generation := l.entry.scope.view, l.entry.scope.generation
		l.view = v
		m.mu.Unlock()
		c, release := l.localCopy(v)
		m.mu.Lock()
		if release != nil {
			l.cancel = release
			l.decodeLocal(v, generation, c)
		} else if !l.ended {
			l.spawn(func() { l.run(nil) })
		}
		m.mu.Unlock()
	}
}

// localCopy returns the content to decode, if that is all that the load needs. Otherwise release is nil.
func (l *load) localCopy(v *view.View) (_ locate.Copy, release func()) {
	e := l.entry
	if v == nil || e.decoder == nil || e.isJob() {
		return locate.Copy{}, nil
	}
	if variant, err := v.Resolver.Resolve(e.concept); err != nil || len(variant.Needs()) > 0 {
		return locate.Copy{}, nil
	}
	return e.scope.manager.locator.GetIfFinal(l.ctx, v, e.concept)
}

// decodeLocal has a copy decoded, without waiting for that. The lock is held.
func (l *load) decodeLocal(v *view.View, generation int, c locate.Copy) {
	e, m := l.entry, l.entry.scope.manager
	key := valueKey{identity{digest: c.Digest}, e.decoder, v.ScaleOf(e.concept, c.Digest)}
	if l.fetched = true; l.ended {
		l.cancel()
		return
	}
	if m.findValue(key, nil) != nil { // whether it suits this load may take a while to tell
		l.spawn(func() { l.run(&attempt{v, generation, l.acquireValue(v, key, c)}) })
		return
	}
	val := m.newValue(key, v, l, c)
	l.value = val
	val.ref(l.class())
	val.completed = func() {
		l.standIn = e.scope.follow && len(val.standIns) > 0
		switch {
		case l.ended:
		case val.err == nil && generation == e.scope.generation:
			m.views.NoteRead(v)
			l.record(nil)
			l.cancel()
		default:
			l.spawn(func() { l.run(&attempt{v, generation, val.err}) })
		}
	}
}
