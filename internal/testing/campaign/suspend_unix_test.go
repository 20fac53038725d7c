//go:build unix

package campaign

import (
	"os"
	"syscall"
)

func setSuspended(p *os.Process, suspended bool) error {
	if suspended {
		return p.Signal(syscall.SIGSTOP)
	}
	return p.Signal(syscall.SIGCONT)
}
