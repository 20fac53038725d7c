package locate

import (
	"io"

	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
)

// overridden returns the copy that overrides a concept in a view, if one does.
func overridden(v *view.View, concept string) (Copy, bool) {
	f, ok := v.Overrides.Find(concept)
	return Copy{Digest: f.Digest, Size: f.Size, Source: probe.FromOverride, files: f.Files, name: f.Name, layer: f.Layer}, ok
}

// Push makes a concept mean the content of r, which goes into the cache. A nil r ends that.
func (l *Locator) Push(layers *overrides.Layers, concept string, r io.Reader) error {
	if r == nil {
		layers.Push(concept, Copy{}.Digest, 0, nil)
	} else if digest, size, err := l.store(r); err == nil {
		layers.Push(concept, digest, size, l.cache.Hold(digest))
	} else {
		return err
	}
	l.changes.Publish(view.Overridden)
	return nil
}
