//go:build !js

package cache

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/internal/store/diskfs"
)

var campaign = flag.Int("campaign", 0, "rounds of each fault campaign; 0 for a quick run")

func rounds(quick int) int {
	if *campaign > 0 {
		return *campaign
	}
	return quick
}

const childDirVariable = "SATCHEL_TEST_CACHE_CHILD"

func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		fmt.Println("child failed:", children[os.Args[1]](dir))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// child starts this program as one of children, and returns its output.
func child(t *testing.T, name, dir string) (kill func(), output *bufio.Scanner) {
	cmd := exec.Command(os.Args[0], name)
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	output = bufio.NewScanner(out)
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	return kill, output
}

func openAt(t testing.TB, dir string) *disk { return openOn(t, dir, diskfs.OS{}) }

func openOn(t testing.TB, dir string, fsys diskfs.FS) *disk {
	t.Helper()
	s, err := openShared(dir, fsys)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}
