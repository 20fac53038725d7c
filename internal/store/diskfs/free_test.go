package diskfs

import (
	"go/build"
	"slices"
	"testing"
)

func TestOnlyIOSDoesWithoutStatfs(t *testing.T) {
	for system, want := range map[string]bool{"ios": false, "darwin": true, "android": true} {
		target := build.Default
		target.GOOS, target.GOARCH = system, "arm64"
		pkg, err := target.ImportDir(".", 0)
		if err != nil {
			t.Fatal(err)
		}
		if slices.Contains(pkg.GoFiles, "free_statfs.go") != want || slices.Contains(pkg.GoFiles, "free_other.go") == want {
			t.Errorf("%s is built from %v", system, pkg.GoFiles)
		}
	}
}
