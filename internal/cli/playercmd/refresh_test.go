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
	answered        bool
}

func (s slowRefresh) ReceivingIndex() bool { return s.answered }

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

func TestTheCachedIndexServesOnlyIfTheHostIsSilent(t *testing.T) {
	idle, err := loader.Open(loader.Config{IndexURL: filepath.Join(t.TempDir(), "live.json"), Offline: true})
	sample.Must(t, err)
	defer idle.Close()
	for _, c := range []struct {
		indexAfter time.Duration
		answered   bool
		want       string
	}{
		{0, false, "satchel: gave up on a newer index after 3s without progress; using the cached index\n"},
		{0, true, ""},
		{5 * time.Second, false, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var said strings.Builder
			cmd := new(cobra.Command)
			cmd.SetContext(t.Context())
			cmd.SetErr(&said)
			p := &player{Loader: idle, probe: slowRefresh{indexAt: time.Now().Add(c.indexAfter), doneAt: time.Now().Add(time.Minute), answered: c.answered}}
			sample.Must(t, p.refresh(cmd))
			if said.String() != c.want {
				t.Errorf("%+v: it said %q", c, &said)
			}
		})
	}
}
