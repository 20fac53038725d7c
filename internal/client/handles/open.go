package handles

import (
	"runtime"

	"github.com/satchel/satchel/internal/client/locate"
)

// maxOpenAhead bounds the files that have been opened and wait for a slot. Each holds at
// most one piece of the browser's cache in memory.
const maxOpenAhead = 32

// openFile opens the content for a decoder that holds a slot.
//
// In a browser, opening waits for another process, and there is only one slot. So the next
// decoder gets the slot meanwhile, and the waits of many small files overlap.
func (val *sharedValue) openFile() (*locate.File, error) {
	m := val.manager
	if runtime.GOOS == "js" {
		defer m.openAhead.Add(-1)
		ahead := m.openAhead.Add(1)
		if ahead <= maxOpenAhead {
			resume := val.releaseSlot()
			defer resume()
		}
	}
	return m.locator.OpenFrom(val.ctx, val.view, val.concept, val.copy)
}
