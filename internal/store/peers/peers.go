//go:build !js

// Package peers tells the processes that share a cache folder about each other: which
// are alive, and which objects they are using.
//
// Each process has a file, on which it holds a lock for as long as it lives. Nobody
// ever waits for that lock, so a suspended process holds nobody up.
package peers

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	idLength = 26 // of rand.Text

	// These say how long each answer of Alone is reused.
	aloneFor    = 20 * time.Millisecond
	notAloneFor = time.Second
)

// A Group is the processes of one folder, as one of them sees it. It is safe for
// concurrent use.
type Group struct {
	id      string
	dir     string
	makeDir func() error
	died    func()

	alone     atomic.Bool
	countedAt atomic.Pointer[time.Time]

	// writing guards the fields below, and is held while this process's file changes.
	// It is taken before the lock of uses.
	writing sync.Mutex
	lock    *diskfs.Lock // nil until Join
	file    *os.File
	left    bool

	uses useTable
}

// New returns the group whose files are in dir, and touches nothing. makeDir must make
// that folder. died is called when a process is found to have ended without Leave.
func New(dir string, makeDir func() error, died func()) *Group {
	return &Group{id: rand.Text(), dir: dir, makeDir: makeDir, died: died, uses: useTable{byMark: map[uint64]use{}, slots: []uint64{0}}}
}

// ID returns this process's name in the group.
func (g *Group) ID() string { return g.id }

// IsID reports whether text has the form of a process's name.
func IsID(text string) bool {
	return len(text) == idLength && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// Join shows the others that this process is alive. Calling it again brings back a file
// that has been deleted.
func (g *Group) Join() error {
	g.writing.Lock()
	defer g.writing.Unlock()
	return g.join()
}

func (g *Group) join() error {
	if g.left {
		return os.ErrClosed
	}
	if g.lock.Holds() {
		return nil
	}
	g.closeFile()
	name := filepath.Join(g.dir, g.id)
	// Until the new file is locked, another process can take it for a dead one's.
	for deadline := time.Now().Add(time.Second); !g.lock.Holds(); {
		err := g.makeDir()
		if err == nil {
			g.lock, err = diskfs.TryLock(name)
		}
		if errors.Is(err, diskfs.ErrLocked) && time.Now().Before(deadline) {
			_ = os.Remove(name) // in case that process is suspended
			time.Sleep(time.Millisecond)
		} else if err != nil {
			return err
		}
	}
	var err error
	if g.file, err = diskfs.Open(name, os.O_WRONLY); err != nil {
		g.closeFile()
		return err
	}
	g.uses.markAllChanged()
	g.writeUses()
	g.others() // so that Alone does not count the dead
	return nil
}

func (g *Group) closeFile() {
	if g.file != nil {
		_ = g.file.Close()
	}
	g.lock.Remove()
	g.lock, g.file = nil, nil
}

// Leave ends this process's part in the group.
func (g *Group) Leave() {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.left = true
	g.closeFile()
}

// IsAlive reports whether the process of that name has joined and not ended.
func (g *Group) IsAlive(id string) bool {
	return id == g.id || IsID(id) && diskfs.IsLocked(filepath.Join(g.dir, id))
}

// names lists the files of the other processes, dead ones included.
func (g *Group) names() (names []string) {
	entries, _ := os.ReadDir(g.dir) // without the folder, there are none
	for _, e := range entries {
		if IsID(e.Name()) && e.Name() != g.id {
			names = append(names, filepath.Join(g.dir, e.Name()))
		}
	}
	return names
}

// others lists the files of the other living processes, and deletes those of the dead.
func (g *Group) others() (alive []string) {
	anyDied := false
	for _, name := range g.names() {
		if diskfs.IsLocked(name) {
			alive = append(alive, name)
		} else if os.Remove(name) == nil {
			anyDied = true
		}
	}
	if anyDied {
		g.died()
	}
	return alive
}

// Alone reports whether no other process had joined a moment ago.
func (g *Group) Alone() bool {
	life := notAloneFor
	if g.alone.Load() {
		life = aloneFor
	}
	if last := g.countedAt.Load(); last == nil || time.Since(*last) > life {
		g.alone.Store(len(g.names()) == 0)
		g.countedAt.Store(new(time.Now()))
	}
	return g.alone.Load()
}
