//go:build unix && !linux && !darwin && !freebsd

package diskfs

// Free implements [FS].
func (OS) Free(string) uint64 { return 0 }
