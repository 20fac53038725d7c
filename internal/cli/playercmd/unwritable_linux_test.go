package playercmd

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestPrefetchIntoAnUnwritableFolderSucceedsOnlyIfAllIsThere(t *testing.T) {
	host, dir := t.TempDir(), testenv.SmallDisk(t)
	write := func(name, text string) { sample.Must(t, os.WriteFile(filepath.Join(host, name), []byte(text), 0o644)) }
	publish := func(index, path string) {
		write(path, path)
		write(index, `[{"concept": "a", "concrete-asset": "`+path+`", "bundle": "kept"}, {"concept": "b", "concrete-asset": "b.txt"}]`)
	}
	prefetch := func(index, want string, args ...string) {
		t.Helper()
		var said strings.Builder
		cmd := prefetchVerb()
		cmd.SetErr(&said)
		cmd.SetArgs(append(args, "--index", filepath.Join(host, index), "--cache", dir))
		cmd.SilenceUsage = true
		err := cmd.ExecuteContext(t.Context())
		if (err == nil) != strings.HasPrefix(want, "fetched") || !strings.Contains(said.String(), want) {
			t.Errorf("%q gave %v and said %q, want %q", args, err, &said, want)
		}
	}
	write("b.txt", "b")
	publish("index.json", "one.txt")
	prefetch("index.json", "fetched 1 file", "--keep", "kept")
	sample.Must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

	prefetch("index.json", "fetched 0 files", "--keep", "kept")
	prefetch("index.json", "cannot be written, and it lacks 1 file", "--all")
	publish("index.json", "second.txt")
	prefetch("index.json", "cannot be written, and it has an older index", "--keep", "kept")
	publish("other.json", "second.txt")
	prefetch("other.json", "cannot be written, and it has no index for this URL", "kept")
}
