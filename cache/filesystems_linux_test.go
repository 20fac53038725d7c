package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/store/diskfs"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestACacheInAContainerImageTakesWrites(t *testing.T) {
	m, image := newSample(t), t.TempDir()
	writeTree(t, image, m.files)
	dir := testenv.Overlay(t, image)
	reader, writer := anotherProcess(t, dir, diskfs.OS{}), anotherProcess(t, dir, diskfs.OS{})
	mustHave(t, reader, m.small...)
	small, large := content(7, 5000), content(7, 300_000)
	check(t, errors.Join(put(writer, small), put(writer, large), writer.Delete(digestOf(m.large[0])), writer.Sync()))
	for _, s := range []*disk{writer, reader} {
		mustHave(t, s, small, large, m.large[1])
		mustBeSound(t, s)
	}
	if missing := m.refill(t, reader); missing != 1 {
		t.Errorf("%d items are missing after one deletion", missing)
	}
	check(t, errors.Join(reader.Close(), writer.Close()))
	m.survives(t, dir, openAt(t, dir), true, 1)
}

// wantUse runs useFolder in a process that command starts, and checks the start and end of its report.
func wantUse(t *testing.T, cmd *exec.Cmd, dir string, found int, cause error) {
	t.Helper()
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	said, _ := cmd.CombinedOutput() // a child always exits with 1
	if !strings.Contains(string(said), fmt.Sprintf("found %d, error <nil>, cause ", found)) || !strings.Contains(string(said), cause.Error()+"\n") {
		t.Errorf("want %d objects and the cause %q, but: %s", found, cause, said)
	}
}

func TestAFileSystemWithoutLocksOrMappingsIsOnlyRead(t *testing.T) {
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skip("cannot run strace:", err)
	}
	m := newSample(t)
	for fault, cause := range map[string]error{
		"flock:error=ENOLCK": syscall.ENOLCK, "flock:error=ENOSYS": syscall.ENOSYS, "/^mmap:error=ENODEV": syscall.ENODEV,
	} {
		for found, files := range map[int]map[string][]byte{0: nil, 2: m.files} {
			t.Run(fmt.Sprint(cause, "/", found), func(t *testing.T) {
				dir := t.TempDir()
				writeTree(t, dir, files)
				args := []string{"-f", "-o", os.DevNull, "-e", "inject=" + fault}
				for _, name := range []string{lockName, "catalogue-1.db", "catalogue-1.db.new", "catalogue-1.lock"} {
					args = append(args, "-P", filepath.Join(dir, rootName, name))
				}
				wantUse(t, exec.Command("strace", append(args, os.Args[0], "use")...), dir, found, cause)
			})
		}
	}
}

// An image is often built by root, and run by another user who has been given only part of it.
func TestACacheThatIsPartlyAnotherUsersIsOnlyRead(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	const nobody = 65534
	m := newSample(t)
	for _, c := range []struct {
		name  string
		mode  fs.FileMode
		found int
	}{{objectsName, 0o755, 2}, {objectsName, 0o700, 1}, {draftsName, 0o755, 2}, {"catalogue-1.db", 0o644, 2}, {"catalogue-1.db", 0o600, 1}} {
		t.Run(fmt.Sprint(c.name, c.mode), func(t *testing.T) {
			dir := t.TempDir()
			writeTree(t, dir, m.files)
			check(t, filepath.WalkDir(filepath.Dir(dir), func(name string, _ fs.DirEntry, err error) error {
				return cmp.Or(err, os.Chown(name, nobody, nobody))
			}))
			roots := filepath.Join(dir, rootName, c.name)
			check(t, errors.Join(os.Chown(roots, 0, 0), os.Chmod(roots, c.mode)))
			cmd := exec.Command("/proc/self/exe", "use") // the way to this program may be closed to that user
			cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			wantUse(t, cmd, dir, c.found, syscall.EACCES)
		})
	}
}

// windowsGrowth gives bbolt's file what Windows does: real disk space for all of it, and a size that
// is rounded up to a power of two before each commit.
type windowsGrowth struct{ diskfs.OS }

func (windowsGrowth) Transact(name string, commit func() error) error {
	allocate := func(round func(size int64) int64) error {
		f, err := os.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil || info.Size() == 0 {
			return err
		}
		return syscall.Fallocate(int(f.Fd()), 0, 0, round(info.Size()))
	}
	if err := allocate(func(size int64) int64 { return 1 << bits.Len64(uint64(size-1)) }); err != nil {
		return err
	}
	return cmp.Or(commit(), allocate(func(size int64) int64 { return size }))
}

func TestAFullDiskCanDeleteWhereTheCatalogueDoubles(t *testing.T) {
	dir := testenv.SmallDisk(t)
	s := openOn(t, dir, windowsGrowth{})
	var stored []Digest
	for size := int64(0); size <= 1<<20; {
		data := content(len(stored), 16_000)
		check(t, errors.Join(put(s, data), s.Sync()))
		info, err := os.Stat(s.path("catalogue-1.db"))
		check(t, err)
		stored, size = append(stored, digestOf(data)), info.Size()
	}
	testenv.FillDisk(t, dir, 0)
	check(t, errors.Join(s.Delete(stored...), s.Close()))
}
