// Package treewatch reports which paths of a folder tree have changed, each as soon
// as its save seems finished.
package treewatch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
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

// How long a path must go without a change before it is reported.
const (
	closedWait   = 3 * time.Millisecond   // no writer has it open; files saved together tend to arrive within this
	unsureWait   = 30 * time.Millisecond  // there is no telling whether a writer is done
	blankWait    = 300 * time.Millisecond // it is missing or empty, and an editor may be about to fill it
	openFileWait = 2 * time.Second        // a writer has it open, and may never close it
)

// rootCheck is how often the root is checked for having been replaced.
const rootCheck = 500 * time.Millisecond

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

	mu      sync.Mutex // guards pending
	pending map[string]change
}

type change struct {
	at  time.Time // when the path last changed
	due time.Time // when to look at it next
}

// New starts to watch the folder at root.
func New(root string, o Options) *Watcher { return start(root, o, newSystemNotifier) }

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

// checkRoot reports a root that has gone, come back or been replaced, since
// its parent is not watched.
func (w *Watcher) checkRoot() {
	info, err := os.Stat(w.root)
	_, polling := w.notifier.(*poller)
	// A root that went and came back between two checks may have the same inode, but no watch.
	same := err == nil && w.rootInfo != nil && os.SameFile(info, w.rootInfo) && (polling || w.folders[Everything])
	if !same && (err == nil || w.rootInfo != nil) {
		w.rootInfo = info
		w.note(Everything)
	}
}

// note records a change. Notifiers call it from their own goroutines.
func (w *Watcher) note(rel string) {
	if rel != Everything && w.options.Ignore(path.Base(rel)) {
		return
	}
	w.mu.Lock()
	now := time.Now()
	w.pending[rel] = change{now, now.Add(closedWait)}
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// takeDue returns the paths that have settled, and the time until the next look at the others.
func (w *Watcher) takeDue() (paths []string, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, wait := time.Now(), time.Hour
	for rel, c := range w.pending {
		if !c.due.After(now) {
			c.due = w.dueTime(rel, c.at, now)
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

// dueTime returns when a path that changed at some time may be reported, or when to
// check again whether its writer is done.
func (w *Watcher) dueTime(rel string, changed, now time.Time) time.Time {
	info, err := os.Lstat(w.absolute(rel))
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return changed.Add(blankWait)
	}
	if !info.Mode().IsRegular() {
		return changed.Add(unsureWait)
	}
	switch has, known := hasWriter(w.absolute(rel)); {
	case !known:
		return changed.Add(unsureWait)
	case has:
		return now.Add(min(unsureWait, openFileWait-now.Sub(changed)))
	}
	return now
}

// rewatch brings the watches at and under some paths into line with the disk. It runs
// before they are reported, so whoever then reads a new folder misses nothing.
func (w *Watcher) rewatch(paths []string) {
	// The system knows a renamed folder as the same one, so the watch under its old name,
	// which is still pending, must go first.
	w.mu.Lock()
	stale := slices.AppendSeq(slices.Clone(paths), maps.Keys(w.pending))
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
		return // the watch on its parent reports when that changes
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
	w.note(Everything) // for what happened between the two notifiers
	if w.options.FellBack != nil {
		w.options.FellBack(cause)
	}
}

func (w *Watcher) absolute(rel string) string { return filepath.Join(w.root, filepath.FromSlash(rel)) }
