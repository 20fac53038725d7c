// Package treewatch reports which paths of a folder tree have changed, each as soon
// as its save seems finished.
package treewatch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Everything is the path that stands for the whole tree.
const Everything = "."

// A kind is what a notifier knows of a change.
type kind int

const (
	finished kind = iota // a writer closed the file, or it was moved into place
	touched              // it changed, and a writer may or may not be done
	writing              // a writer has it open, and finished will follow
	gone
)

// quiet is how long a path must be left alone after each kind of change.
var quiet = [...]time.Duration{
	finished: 3 * time.Millisecond, // so that files saved together tend to be reported together
	touched:  30 * time.Millisecond,
	writing:  2 * time.Second, // for a program that never closes its file
	gone:     grace,
}

const (
	// grace is the time that an editor has to fill a file that it removed or emptied.
	grace = 300 * time.Millisecond

	// rootCheck is how often the root is checked for having been replaced.
	rootCheck = 500 * time.Millisecond
)

// A notifier tells a watcher of changes in single folders, named relative to the root.
type notifier interface {
	add(folder string) error
	remove(folder string)
	close()
}

// Options configures a [Watcher].
type Options struct {
	// Ignore reports whether files and folders with this base name are left out.
	Ignore func(name string) bool

	// Poll compares file dates, for a drive that sends no notifications.
	Poll bool

	// FellBack, if set, is told why the system's notifications gave way to polling.
	FellBack func(error)
}

// A Watcher watches one tree, without following links. Its methods are for one goroutine.
type Watcher struct {
	root     string
	rootInfo fs.FileInfo
	options  Options
	notifier notifier
	folders  map[string]bool
	ticker   *time.Ticker
	wake     chan struct{}

	mu      sync.Mutex
	pending map[string]change
}

type change struct {
	kind kind
	due  time.Time
}

// New starts to watch the folder at root.
func New(root string, o Options) *Watcher { return start(root, o, newNative) }

func start(root string, o Options, open func(*Watcher) (notifier, error)) *Watcher {
	w := &Watcher{
		root: root, options: o, folders: map[string]bool{}, pending: map[string]change{},
		ticker: time.NewTicker(rootCheck), wake: make(chan struct{}, 1),
	}
	w.rootInfo, _ = os.Stat(root) // a root that appears later counts as replaced
	if o.Poll {
		open = func(w *Watcher) (notifier, error) { return newPoller(w), nil }
	}
	var err error
	if w.notifier, err = open(w); err != nil {
		w.fallBack(err)
	} else {
		w.watch(Everything)
	}
	return w
}

// Close stops watching.
func (w *Watcher) Close() {
	w.ticker.Stop()
	w.notifier.close()
}

// Next waits for changes, and returns their paths: relative to the root, with slashes.
// A folder stands for all that is or was in it.
func (w *Watcher) Next(ctx context.Context) ([]string, error) {
	for {
		paths, wait := w.takeDue()
		if len(paths) > 0 {
			w.rewatch(paths)
			return paths, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-w.wake:
		case <-time.After(wait):
		case <-w.ticker.C:
			w.checkRoot()
		}
	}
}

// checkRoot reports a root that has gone, come back or been replaced, which no parent tells of.
func (w *Watcher) checkRoot() {
	info, err := os.Stat(w.root)
	_, polling := w.notifier.(*poller)
	// A root that went and came back between two checks may have the same inode, but no watch.
	same := err == nil && w.rootInfo != nil && os.SameFile(info, w.rootInfo) && (polling || w.folders[Everything])
	if !same && (err == nil || w.rootInfo != nil) {
		w.rootInfo = info
		w.note(Everything, finished)
	}
}

// note records a change. Notifiers call it from their own goroutines.
func (w *Watcher) note(rel string, k kind) {
	if rel != Everything && w.options.Ignore(path.Base(rel)) {
		return
	}
	w.mu.Lock()
	w.pending[rel] = change{k, time.Now().Add(quiet[k])}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// takeDue returns the paths that have settled, and the time until the next one will.
func (w *Watcher) takeDue() (paths []string, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, wait := time.Now(), time.Hour
	for rel, c := range w.pending {
		if c.kind <= touched && !c.due.After(now) && w.isBlank(rel) {
			c = change{gone, now.Add(grace)}
			w.pending[rel] = c
		}
		if c.due.After(now) {
			wait = min(wait, c.due.Sub(now))
		} else {
			paths = append(paths, rel)
			delete(w.pending, rel)
		}
	}
	slices.Sort(paths)
	return paths, wait
}

// isBlank reports whether a file is missing or empty, as in the middle of a save.
func (w *Watcher) isBlank(rel string) bool {
	info, err := os.Lstat(w.absolute(rel))
	return err != nil || info.Mode().IsRegular() && info.Size() == 0
}

// rewatch brings the watches at and under some paths into line with the disk. It runs
// before they are reported, so whoever then reads a new folder misses nothing.
func (w *Watcher) rewatch(paths []string) {
	// The system knows a renamed folder as the same one, so its old name must go first.
	stale := slices.Clone(paths)
	w.mu.Lock()
	for rel, c := range w.pending {
		if c.kind == gone {
			stale = append(stale, rel)
		}
	}
	w.mu.Unlock()
	for _, rel := range stale {
		if w.folders[rel] {
			w.unwatch(rel)
		}
	}
	for _, rel := range paths {
		if info, err := os.Lstat(w.absolute(rel)); err == nil && info.IsDir() {
			w.watch(rel)
		}
	}
}

func (w *Watcher) unwatch(top string) {
	for folder := range w.folders {
		if top == Everything || folder == top || strings.HasPrefix(folder, top+"/") {
			w.notifier.remove(folder)
			delete(w.folders, folder)
		}
	}
}

func (w *Watcher) watch(folder string) {
	if _, polling := w.notifier.(*poller); polling {
		return
	}
	switch err := w.notifier.add(folder); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return // its parent tells of any change to that
	case err != nil:
		w.notifier.close()
		w.fallBack(err)
		return
	}
	w.folders[folder] = true
	entries, _ := os.ReadDir(w.absolute(folder)) // whoever reads the tree reports the error
	for _, e := range entries {
		if e.IsDir() && !w.options.Ignore(e.Name()) {
			w.watch(path.Join(folder, e.Name()))
		}
	}
}

func (w *Watcher) fallBack(cause error) {
	w.notifier = newPoller(w)
	clear(w.folders)
	w.note(Everything, finished) // for what happened between the two notifiers
	if w.options.FellBack != nil {
		w.options.FellBack(cause)
	}
}

func (w *Watcher) absolute(rel string) string { return filepath.Join(w.root, filepath.FromSlash(rel)) }
