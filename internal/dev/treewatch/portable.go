package treewatch

import (
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
)

// portable notifies through fsnotify, which cannot tell when a writer is done.
type portable struct {
	watcher *Watcher
	source  *fsnotify.Watcher
	done    chan struct{}
}

func newPortable(w *Watcher) (notifier, error) {
	source, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	p := &portable{w, source, make(chan struct{})}
	go p.read()
	return p, nil
}

func (p *portable) add(folder string) error { return p.source.Add(p.watcher.absolute(folder)) }

func (p *portable) remove(folder string) {
	_ = p.source.Remove(p.watcher.absolute(folder)) // fails if the folder was deleted
}

func (p *portable) close() {
	_ = p.source.Close()
	<-p.done
}

func (p *portable) read() {
	defer close(p.done)
	for {
		select {
		case e, open := <-p.source.Events:
			if !open {
				return
			}
			p.handle(e)
		case _, open := <-p.source.Errors:
			if !open {
				return
			}
			p.watcher.note(Everything, touched) // events were lost
		}
	}
}

func (p *portable) handle(e fsnotify.Event) {
	rel, err := filepath.Rel(p.watcher.root, e.Name)
	if err != nil {
		return
	}
	if e.Has(fsnotify.Remove | fsnotify.Rename) {
		p.watcher.note(filepath.ToSlash(rel), gone)
		return
	}
	// Windows reports a write to the folder along with each change in it.
	if info, err := os.Lstat(e.Name); err != nil || !info.IsDir() || e.Has(fsnotify.Create) {
		p.watcher.note(filepath.ToSlash(rel), touched)
	}
}
