//go:build !js

package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// openDisks holds the stores of this process, since a file lock cannot be
// relied on to tell two users in one process apart. It guards their refs.
var openDisks struct {
	sync.Mutex
	list []*disk
}

// Open returns the persistent store in dir, and creates it if there is none.
// The store keeps to the subfolder "satchel-cache", so dir may hold other files.
//
// Opening the same folder again, by any name, returns the same Store; match each
// Open with one Close. Other processes may use the folder at the same time, and each
// sees what the others have synced. A cache that a later version wrote gets [ErrNewerFormat].
// Damage is repaired, and is not an error.
//
// If the folder cannot be written, locked or mapped into memory, the store reads what is there
// and keeps what is written in memory, until it is closed. Past 256 MiB, writes fail with
// [ErrDiskFull].
func Open(dir string) (Store, error) {
	s, err := openShared(dir, diskfs.OS{})
	if err != nil {
		return nil, fmt.Errorf("opening cache %q: %w", dir, err)
	}
	if s.overlay != nil {
		return s.overlay, nil
	}
	return s, nil
}

func openShared(dir string, fsys diskfs.FS) (*disk, error) {
	if dir == "" {
		return nil, errors.New("no folder given")
	}
	root, err := filepath.Abs(filepath.Join(dir, rootName))
	if err != nil {
		return nil, err
	}
	refusal := os.MkdirAll(root, 0o777)
	// The store must stay where it is if a link on the way is changed or removed.
	// Some Windows volumes cannot be resolved, and do without.
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	info, _ := os.Stat(root) // nil if it could not be made

	openDisks.Lock()
	defer openDisks.Unlock()
	for _, s := range openDisks.list {
		if other, err := os.Stat(s.root); s.root == root || err == nil && os.SameFile(info, other) {
			s.refs++
			return s, nil
		}
	}
	s, err := openDisk(root, fsys, refusal)
	if err != nil && !errors.Is(err, ErrNewerFormat) {
		s, err = openDisk(root, fsys, err)
	}
	if err != nil {
		return nil, err
	}
	if s.refusal != nil {
		s.overlay = &overlay{s, newMemory(overlayLimit)}
	}
	s.refs = 1
	openDisks.list = append(openDisks.list, s)
	return s, nil
}

func (s *disk) Close() error {
	return closeShared(&openDisks, &s.refs, s.Sync, func() error {
		openDisks.list = slices.DeleteFunc(openDisks.list, func(other *disk) bool { return other == s })
		return s.shutDown()
	})
}
