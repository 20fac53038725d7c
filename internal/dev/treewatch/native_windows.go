package treewatch

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A subtree watches the whole tree through one handle on its root. fsnotify holds one for
// each folder, and Windows then refuses to rename any folder that has another inside it.
type subtree struct {
	watcher *Watcher
	stop    windows.Handle // an event
	done    chan struct{}  // nil while the root is not watched
}

const subtreeChanges = windows.FILE_NOTIFY_CHANGE_FILE_NAME | windows.FILE_NOTIFY_CHANGE_DIR_NAME |
	windows.FILE_NOTIFY_CHANGE_SIZE | windows.FILE_NOTIFY_CHANGE_LAST_WRITE

func newNative(w *Watcher) (notifier, error) {
	stop, err := windows.CreateEvent(nil, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	return &subtree{watcher: w, stop: stop}, nil
}

func (n *subtree) add(folder string) error {
	if folder != Everything || n.done != nil {
		return nil
	}
	r, err := openChanges(n.watcher.root)
	if err != nil {
		return err
	}
	n.done = make(chan struct{})
	go n.read(r)
	return nil
}

func (n *subtree) remove(folder string) {
	if folder == Everything && n.done != nil {
		_ = windows.SetEvent(n.stop) // the handle is valid
		<-n.done
		_ = windows.ResetEvent(n.stop) // in case the reader had ended by itself
		n.done = nil
	}
}

func (n *subtree) close() {
	n.remove(Everything)
	_ = windows.CloseHandle(n.stop)
}

func (n *subtree) read(r *changeReader) {
	defer close(n.done)
	defer r.close()
	for {
		which, err := windows.WaitForMultipleObjects([]windows.Handle{n.stop, r.overlapped.HEvent}, false, windows.INFINITE)
		if err != nil || which == windows.WAIT_OBJECT_0 {
			return
		}
		records, err := r.take()
		if len(records) == 0 || err != nil { // changes were lost, or the root is gone
			n.watcher.note(Everything, touched)
		}
		if n.report(records); err != nil {
			return
		}
	}
}

// report notes a run of FILE_NOTIFY_INFORMATION records.
func (n *subtree) report(records []byte) {
	le := binary.LittleEndian
	for len(records) > 0 {
		next, action, name := le.Uint32(records), le.Uint32(records[4:]), make([]uint16, le.Uint32(records[8:])/2)
		for i := range name {
			name[i] = le.Uint16(records[12+2*i:])
		}
		n.note(filepath.ToSlash(string(utf16.Decode(name))), action)
		if next == 0 {
			return
		}
		records = records[next:]
	}
}

func (n *subtree) note(rel string, action uint32) {
	w := n.watcher
	switch {
	case slices.ContainsFunc(strings.Split(rel, "/"), w.options.Ignore):
	case action == windows.FILE_ACTION_REMOVED, action == windows.FILE_ACTION_RENAMED_OLD_NAME:
		w.note(rel, gone)
	case action == windows.FILE_ACTION_MODIFIED:
		// A folder counts as modified whenever something in it is.
		if info, err := os.Lstat(w.absolute(rel)); err == nil && !info.IsDir() {
			w.note(rel, touched)
		}
	default:
		w.note(rel, touched)
	}
}

// A changeReader always has one call of ReadDirectoryChangesW under way.
type changeReader struct {
	folder     windows.Handle
	overlapped windows.Overlapped
	buffer     [16 << 10]uint32 // aligned, and the most that a network drive takes
	asking     bool
}

func openChanges(root string) (*changeReader, error) {
	name, err := windows.UTF16PtrFromString(root)
	if err != nil {
		return nil, err
	}
	r := new(changeReader)
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	r.folder, err = windows.CreateFile(name, windows.FILE_LIST_DIRECTORY, shared, nil,
		windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OVERLAPPED, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "watch", Path: root, Err: err}
	}
	if r.overlapped.HEvent, err = windows.CreateEvent(nil, 1, 0, nil); err == nil {
		err = r.ask()
	}
	if err != nil {
		r.close()
		return nil, &fs.PathError{Op: "watch", Path: root, Err: err}
	}
	return r, nil
}

func (r *changeReader) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&r.buffer)), unsafe.Sizeof(r.buffer))
}

func (r *changeReader) ask() error {
	err := windows.ReadDirectoryChanges(r.folder, &r.bytes()[0], uint32(len(r.bytes())), true, subtreeChanges, nil, &r.overlapped, 0)
	r.asking = err == nil
	return err
}

// take returns the records of the call that has ended, and starts the next. It returns
// none if they did not fit.
func (r *changeReader) take() ([]byte, error) {
	var size uint32
	err := windows.GetOverlappedResult(r.folder, &r.overlapped, &size, true)
	if r.asking = false; err != nil && !errors.Is(err, windows.ERROR_NOTIFY_ENUM_DIR) {
		return nil, err
	}
	records := slices.Clone(r.bytes()[:size])
	return records, r.ask()
}

func (r *changeReader) close() {
	if r.asking { // the system must be done with the buffer
		_ = windows.CancelIoEx(r.folder, &r.overlapped)
		_ = windows.GetOverlappedResult(r.folder, &r.overlapped, new(uint32), true)
	}
	_, _ = windows.CloseHandle(r.overlapped.HEvent), windows.CloseHandle(r.folder)
}
