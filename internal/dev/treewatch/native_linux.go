package treewatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"
)

// inotify is used directly because fsnotify hides IN_CLOSE_WRITE. That event tells a
// finished save from a pause in one, so that neither needs a guess at a delay.
type inotify struct {
	watcher *Watcher
	fd      int
	file    *os.File
	done    chan struct{}

	mu      sync.Mutex
	folders map[int]string // by watch descriptor
	watches map[string]int
}

const inotifyMask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_DELETE |
	unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_DELETE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

func newNative(w *Watcher) (notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init", err)
	}
	n := &inotify{
		watcher: w, fd: fd, file: os.NewFile(uintptr(fd), "inotify"), done: make(chan struct{}),
		folders: map[int]string{}, watches: map[string]int{},
	}
	go n.read()
	return n, nil
}

func (n *inotify) add(folder string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	wd, err := unix.InotifyAddWatch(n.fd, n.watcher.absolute(folder), inotifyMask)
	if errors.Is(err, unix.ENOSPC) {
		return errors.New("there are more folders than fs.inotify.max_user_watches allows")
	} else if err != nil {
		return os.NewSyscallError("inotify_add_watch", err)
	}
	n.folders[wd], n.watches[folder] = folder, wd
	return nil
}

func (n *inotify) remove(folder string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A renamed folder keeps its descriptor, which may serve the new name by now.
	if wd := n.watches[folder]; n.folders[wd] == folder {
		_, _ = unix.InotifyRmWatch(n.fd, uint32(wd)) // fails if the folder was deleted
		delete(n.folders, wd)
	}
	delete(n.watches, folder)
}

func (n *inotify) close() {
	_ = n.file.Close()
	<-n.done
}

func (n *inotify) read() {
	defer close(n.done)
	buffer := make([]byte, 64<<10)
	for {
		size, err := n.file.Read(buffer)
		if err != nil {
			return
		}
		for events, order := buffer[:size], binary.NativeEndian; len(events) > 0; {
			end := unix.SizeofInotifyEvent + order.Uint32(events[12:])
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			n.handle(int(int32(order.Uint32(events))), order.Uint32(events[4:]), string(name))
			events = events[end:]
		}
	}
}

func (n *inotify) handle(wd int, mask uint32, name string) {
	n.mu.Lock()
	folder, known := n.folders[wd]
	n.mu.Unlock()
	w, rel := n.watcher, path.Join(folder, name)
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		w.note(Everything, touched)
	case known && rel == Everything && mask&unix.IN_DELETE_SELF != 0:
		w.note(Everything, gone) // a new root may well get the same inode
	case !known || name == "":
	case mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0:
		w.note(rel, gone)
	case mask&(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) != 0:
		w.note(rel, finished)
	case mask&unix.IN_MODIFY != 0:
		w.note(rel, writing)
	case mask&unix.IN_CREATE != 0 || !w.isPending(rel): // a new date or mode says nothing of a save under way
		w.note(rel, touched)
	}
}

func (w *Watcher) isPending(rel string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ok := w.pending[rel]
	return ok
}
