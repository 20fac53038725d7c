package retention_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
)

func TestABackupIsDeletedOnceAnotherProcessHasReadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		c := attach(t, cache.NewMemory(), dir)
		c.WriteBackup("game", content('a'))
		reading, err := os.Open(filepath.Join(dir, "satchel-cache", "kept-1", "game"))
		must(t, err)
		time.AfterFunc(20*time.Millisecond, func() { _ = reading.Close() })
		must(t, c.DeleteBackups())
		if _, err := os.Stat(reading.Name()); !os.IsNotExist(err) {
			t.Errorf("the backup is still there: %v", err)
		}
	})
}
