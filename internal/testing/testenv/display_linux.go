package testenv

import (
	"os/exec"
	"syscall"
)

// tieToParent keeps a command from outliving a test that crashes or times out.
func tieToParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}
