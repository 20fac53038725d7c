//go:build linux || (darwin && !ios) || freebsd

package diskfs

import "golang.org/x/sys/unix"

// Free implements [FS].
func (OS) Free(dir string) uint64 {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return unknownRoom
	}
	return uint64(max(st.Bavail, 0)) * uint64(st.Bsize) //nolint:unconvert // the types differ by platform
}
