//go:build !linux

package treewatch

// hasWriter cannot tell on this system whether a file is open for writing.
func hasWriter(string) (has, known bool) { return false, false }
