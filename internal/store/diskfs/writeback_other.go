//go:build (!linux && !js) || android

package diskfs

// StartWriteback does nothing here. Android has the call, but kills an app for
// a system call that is not on its version's list.
func (osFile) StartWriteback(_, _ int64) {}

// WriteDirect reports that it cannot write past the system's page cache here.
func WriteDirect(File, []byte, int64) bool { return false }
