package diskfs

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

var fullCodes = []error{
	windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL,
	windows.ERROR_DISK_QUOTA_EXCEEDED, windows.ERROR_NOT_ENOUGH_QUOTA,
}

const readOnlyCode = windows.ERROR_WRITE_PROTECT

// CheckWritable fails if this process may not create files in dir.
func CheckWritable(dir string) error {
	const (
		addFile  = windows.FILE_WRITE_DATA // what that right means for a folder
		shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	)
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return err
	}
	h, err := windows.CreateFile(name, addFile, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err == nil {
		return windows.CloseHandle(h)
	} else if isRefusal(err) {
		return &os.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

// Free implements [FS].
func (OS) Free(dir string) uint64 {
	var free uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, nil, nil) != nil {
		return unknownRoom
	}
	return free
}

// CheckMappable cannot tell, since Windows maps no empty file.
func CheckMappable(string) error { return nil }

// Map maps the first size bytes of f for reading.
func Map(f *os.File, size int) ([]byte, error) {
	h, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateFileMapping", err)
	}
	defer func() { _ = windows.CloseHandle(h) }()
	addr, err := windows.MapViewOfFile(h, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err != nil {
		return nil, os.NewSyscallError("MapViewOfFile", err)
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size), nil
}

// Unmap ends a mapping that [Map] returned.
func Unmap(data []byte) { _ = windows.UnmapViewOfFile(uintptr(unsafe.Pointer(&data[0]))) }

// Trim takes the pages of a mapping out of this process's memory. Unlocking pages that are not
// locked does that, and reports an error.
func Trim(data []byte) {
	_ = windows.VirtualUnlock(uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
}
