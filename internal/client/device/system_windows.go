package device

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

func systemLanguages() []string {
	languages, _ := windows.GetUserPreferredUILanguages(windows.MUI_LANGUAGE_NAME) // a failure gives none
	return languages
}

func hardware() (cores int, memory uint64) {
	// MEMORYSTATUSEX
	var status struct {
		length, _ uint32
		total     uint64
		_         [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	if query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx"); query.Find() == nil {
		_, _, _ = query.Call(uintptr(unsafe.Pointer(&status))) // a failure leaves zero, for unknown
	}
	return runtime.NumCPU(), status.total
}
