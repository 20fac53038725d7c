//go:build !linux && !darwin && !windows && !js

package device

import "runtime"

func systemLanguages() []string { return nil }

func hardware() (cores int, memory uint64) { return runtime.NumCPU(), 0 }
