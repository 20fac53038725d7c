package campaign

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func setSuspended(p *os.Process, suspended bool) (err error) {
	name := "NtResumeProcess"
	if suspended {
		name = "NtSuspendProcess"
	}
	handleErr := p.WithHandle(func(handle uintptr) {
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc(name).Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(handleErr, err)
}
