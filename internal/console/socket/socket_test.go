//go:build unix

package socket

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// useFolder names a folder that does not exist yet, with a path short enough for sockets.
func useFolder(t *testing.T, name string) string {
	parent, err := os.MkdirTemp("/tmp", "s")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(parent) })
	dir := filepath.Join(parent, name)
	t.Setenv(FolderVariable, dir)
	return dir
}

func TestTheFolderAndTheSocketArePrivate(t *testing.T) {
	dir := useFolder(t, "c")
	l, err := Listen()
	check(t, err)
	defer l.Close()
	for file, want := range map[string]os.FileMode{dir: 0o700, l.Addr().String(): 0o600} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
	info, err := os.Lstat(dir)
	check(t, err)
	if err := judge(dir, info, os.Geteuid()+1); err == nil || !strings.Contains(err.Error(), "another user") {
		t.Errorf("another user's folder gave %v", err)
	}
}

func TestAnUnsafeFolderIsRefusedByBothSides(t *testing.T) {
	for text, prepare := range map[string]func(dir string){
		"open to other users": func(dir string) { check(t, os.Mkdir(dir, 0o700)); check(t, os.Chmod(dir, 0o750)) },
		"a link":              func(dir string) { check(t, os.Symlink(filepath.Dir(dir), dir)) },
	} {
		prepare(useFolder(t, "c"))
		_, listenErr := Listen()
		_, listErr := List()
		for _, err := range []error{listenErr, listErr} {
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("got %v, want %q", err, text)
			}
		}
	}
}

func TestALongPathSaysWhatToDo(t *testing.T) {
	useFolder(t, strings.Repeat("x", maxPath))
	if _, err := Listen(); err == nil || !strings.Contains(err.Error(), "shorter folder") {
		t.Fatal(err)
	}
}

func TestOnlyDeadGamesSocketsAreSwept(t *testing.T) {
	dir := useFolder(t, "c")
	check(t, os.Mkdir(dir, 0o700))
	const noProcess = 1<<31 - 2
	socket := func(pid int, name string, listening bool) string {
		file := filepath.Join(dir, fmt.Sprintf("%d-%s.sock", pid, name))
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: file})
		check(t, err)
		l.SetUnlinkOnClose(false)
		t.Cleanup(func() { l.Close() })
		if !listening {
			l.Close()
		}
		return file
	}
	socket(noProcess, "dead", false)
	notes := filepath.Join(dir, fmt.Sprintf("%d-notes.sock", noProcess))
	check(t, os.WriteFile(notes, nil, 0o600))
	want := []string{socket(os.Getpid(), "starting", false), socket(noProcess, "container", true), notes}
	slices.Sort(want)

	found, err := List()
	check(t, err)
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	if len(found) != 2 || !slices.Equal(left, want) {
		t.Fatalf("found %v, and left %v", found, left)
	}
}
