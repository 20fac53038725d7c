package workdir

import (
	"os"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFolderIsKeptPerSourceFolderAndNeverShared(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	source := t.TempDir()
	claim := func(source string) Dir {
		s, err := Claim("test", source)
		sample.Must(t, err)
		return s
	}
	first, second := claim(source), claim(source)
	first.Release()
	second.Release()
	again := claim(source)
	again.Release()
	if second.Path == first.Path || again.Path != first.Path {
		t.Errorf("the folders are %s, %s and %s", first.Path, second.Path, again.Path)
	}
	sample.Must(t, os.Remove(source))
	claim(t.TempDir()).Release()
	for _, folder := range []string{first.Path, second.Path} {
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("%s is left behind", folder)
		}
	}
}
