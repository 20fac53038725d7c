//go:build !linux && !darwin && !windows && !js

package device

import "runtime"

func systemLanguage() string { return "" }

func hardware() (cores int, memory uint64) { return runtime.NumCPU(), 0 }
