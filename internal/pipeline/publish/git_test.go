package publish

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestAFolderSurvivesAGitThatConvertsLineEnds(t *testing.T) {
	program, out, repository := testenv.Program(t, "git"), t.TempDir(), t.TempDir()
	built, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"a/unix": "a\nb\n", "a/windows": "c\r\nd\r\n"}), Out: out})
	sample.Must(t, err)
	_, err = Publish(t.Context(), destination.NewFolder(out), built.Head, Options{To: destination.NewFolder(filepath.Join(repository, "game")), Channel: "live"})
	sample.Must(t, err)

	checkout := t.TempDir()
	for _, args := range [][]string{{"init"}, {"add", "."}, {"checkout-index", "--all", "--prefix", checkout + "/"}} {
		git := exec.Command(program, append([]string{"-C", repository, "-c", "core.autocrlf=true"}, args...)...)
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args[0], err, output)
		}
	}
	whole(t, destination.NewFolder(filepath.Join(checkout, "game")), "live")
}
