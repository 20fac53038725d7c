//go:build ios || (unix && !linux && !darwin && !freebsd)

package diskfs

// Free implements [FS]. On iOS, an app that links statfs must declare a reason to Apple.
func (OS) Free(string) uint64 { return unknownRoom }
