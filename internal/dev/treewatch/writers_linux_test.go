package treewatch

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFileThatIsStillOpenWaitsForItsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startSilent(t, sample.Files{"slow": "old"})
		f, err := os.OpenFile(filepath.Join(w.root, "slow"), os.O_WRONLY, 0)
		sample.Must(t, err)
		if took := timeToReport(t, w, "slow"); took != openFileWait {
			t.Errorf("a file that is never closed was reported in %v", took)
		}
		time.AfterFunc(time.Second, func() { _ = f.Close() })
		if took := timeToReport(t, w, "slow"); took < time.Second || took > time.Second+unsureWait {
			t.Errorf("a file that was closed after 1s was reported in %v", took)
		}
		if took := timeToReport(t, w, "slow"); took != closedWait {
			t.Errorf("a closed file was reported in %v", took)
		}
	})
}
