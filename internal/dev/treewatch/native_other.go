//go:build !linux && !windows

package treewatch

func newNative(w *Watcher) (notifier, error) { return newPortable(w) }
