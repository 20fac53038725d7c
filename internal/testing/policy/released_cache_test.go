package policy

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// wantToTakeTurnsAtACache has the player and today's loader use one folder, at once and in turn.
func (p releasedPlayer) wantToTakeTurnsAtACache(t *testing.T) {
	content := map[string]string{"watched": "small", "large": sample.Noise(1, 200_000)}
	out := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, content), Out: out})
	must(t, err)
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.ServeFS(os.DirFS(out))
	config := loader.Config{IndexURL: origin.URL("live.json"), CacheDir: t.TempDir()}
	args := []string{"-index", config.IndexURL, "-cache", config.CacheDir}

	l, err := loader.Open(config)
	must(t, err)
	defer l.Close()
	must(t, l.Keep(loader.Everything()).Wait(t.Context()))
	if said, err := exec.Command(string(p), args...).CombinedOutput(); err == nil || !strings.Contains(string(said), cache.ErrInUse.Error()) {
		t.Errorf("beside today's loader, the released client ended with %v: %s", err, said)
	}
	must(t, l.Close())
	origin.ClearLog()
	p.wantContent(t, content, args...)
	if all, heads := origin.Requests(loadertest.AnyPath), origin.Requests("live.json"); len(all) != len(heads) {
		t.Errorf("the released client did not find all of today's cache: %+v", all)
	}

	holder := exec.CommandContext(t.Context(), string(p), append(args, "-watch")...)
	stdout, err := holder.StdoutPipe()
	must(t, errors.Join(err, holder.Start()))
	bufio.NewScanner(stdout).Scan()
	if _, err := loader.Open(config); !errors.Is(err, loader.ErrCacheInUse) {
		t.Errorf("beside the released client, Open gave %v", err)
	}
	_, _ = holder.Process.Kill(), holder.Wait()

	config.Offline = true
	l, err = loader.Open(config)
	must(t, err)
	defer l.Close()
	for name, want := range content {
		if got, err := l.Bytes(t.Context(), name); string(got) != want {
			t.Errorf("after the released client, %s has %d bytes, %v", name, len(got), err)
		}
	}
}
