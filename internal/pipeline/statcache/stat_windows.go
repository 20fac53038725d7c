package statcache

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// fileBasicInfo is FILE_BASIC_INFO.
type fileBasicInfo struct {
	created, accessed, written, changed windows.Filetime
	attributes, _                       uint32
}

// Stat returns a file's stamp. It follows links.
func Stat(path string) (Stamp, error) {
	f, err := os.Open(path) // only a handle gives the time of the last change
	if err != nil {
		return Stamp{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Stamp{}, err
	}
	stamp := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	var basic struct {
		_ [0]uint64 // Windows wants it aligned
		fileBasicInfo
	}
	err = windows.GetFileInformationByHandleEx(windows.Handle(f.Fd()), windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	if err == nil && basic.changed != (windows.Filetime{}) { // FAT has no such time
		stamp.Changed = basic.changed.Nanoseconds()
	}
	return stamp, nil
}
