package device

import (
	"runtime"
	"syscall"
)

// On Android the language is known only to Java, so the game passes it.
func systemLanguages() []string { return nil }

func hardware() (cores int, memory uint64) {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		memory = uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // 32 bits wide on some systems
	}
	return runtime.NumCPU(), memory
}
