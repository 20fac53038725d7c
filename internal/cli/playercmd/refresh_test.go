package playercmd

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// A slowRefresh receives nothing while it works, as when it reads a huge index.
type slowRefresh struct {
	probe.Probe
	indexAt, doneAt time.Time
}

func (s slowRefresh) HasIndex() bool { return !time.Now().Before(s.indexAt) }

func (slowRefresh) UsePending(bool) bool { return false }

func (s slowRefresh) AwaitRefresh(ctx context.Context) error {
	select {
	case <-time.After(time.Until(s.doneAt)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestOnlyAnIndexFromTheCacheIsCalledCached(t *testing.T) {
	idle, err := loader.Open(loader.Config{IndexURL: filepath.Join(t.TempDir(), "live.json"), Offline: true})
	sample.Must(t, err)
	defer idle.Close()
	for indexAfter, want := range map[time.Duration]string{
		0:               "satchel: gave up on a newer index after 3s without progress; using the cached index\n",
		5 * time.Second: "",
	} {
		synctest.Test(t, func(t *testing.T) {
			var said strings.Builder
			cmd := new(cobra.Command)
			cmd.SetContext(t.Context())
			cmd.SetErr(&said)
			p := &player{Loader: idle, probe: slowRefresh{indexAt: time.Now().Add(indexAfter), doneAt: time.Now().Add(time.Minute)}}
			sample.Must(t, p.refresh(cmd))
			if said.String() != want {
				t.Errorf("with an index after %v it said %q", indexAfter, &said)
			}
		})
	}
}
