package treewatch

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// A systemNotifier passes on the operating system's notifications.
type systemNotifier struct {
	watcher *Watcher
	source  *fsnotify.Watcher
	done    chan struct{}
}

func newSystemNotifier(w *Watcher) (notifier, error) {
	source, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	n := &systemNotifier{w, source, make(chan struct{})}
	go n.read()
	return n, nil
}

func (n *systemNotifier) add(folder string) error {
	err := n.source.Add(n.watcher.absolute(folder))
	if errors.Is(err, syscall.ENOSPC) {
		return errors.New("there are more folders than fs.inotify.max_user_watches allows")
	}
	return err
}

func (n *systemNotifier) remove(folder string) {
	_ = n.source.Remove(n.watcher.absolute(folder)) // fails if the folder was deleted
}

func (n *systemNotifier) close() {
	_ = n.source.Close()
	<-n.done
}

func (n *systemNotifier) read() {
	defer close(n.done)
	for {
		select {
		case e, open := <-n.source.Events:
			if !open {
				return
			}
			n.handle(e)
		case _, open := <-n.source.Errors:
			if !open {
				return
			}
			n.watcher.note(Everything) // events were lost
		}
	}
}

func (n *systemNotifier) handle(e fsnotify.Event) {
	rel, err := filepath.Rel(n.watcher.root, e.Name)
	if err != nil {
		return
	}
	// Windows reports a write to a folder along with each change in it. Passing that on
	// would have the whole folder read again.
	if info, err := os.Lstat(e.Name); err != nil || !info.IsDir() || e.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
		n.watcher.note(filepath.ToSlash(rel))
	}
}
