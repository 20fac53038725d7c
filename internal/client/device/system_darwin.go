package device

import (
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// An application started from the Finder has no LANG, and asking Foundation
// would take cgo, so this reads the preference itself.
func systemLanguages() []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(home, "Library", "Preferences", ".GlobalPreferences.plist"))
	if err != nil {
		return nil
	}
	return appleLanguages(data)
}

func hardware() (cores int, memory uint64) {
	memory, _ = unix.SysctlUint64("hw.memsize") // zero stands for unknown
	return runtime.NumCPU(), memory
}
