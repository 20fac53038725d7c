//go:build !linux

package testenv

import "os/exec"

// tieToParent does nothing here: only Linux can end a process with its parent.
func tieToParent(*exec.Cmd) {}
