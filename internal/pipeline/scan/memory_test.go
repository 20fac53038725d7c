package scan

import (
	"testing"
	"testing/synctest"

	"golang.org/x/sync/semaphore"
)

func TestAFileAboveTheMemoryBudgetIsHandledAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := memory
		memory = semaphore.NewWeighted(memoryBudget)
		defer func() { memory = shared }()
		release, started := reserveMemory(4*memoryBudget), make(chan bool, 1)
		go func() {
			reserveMemory(1)()
			started <- true
		}()
		if synctest.Wait(); len(started) > 0 {
			t.Error("another file started beside it")
		}
		release()
		<-started
	})
}
