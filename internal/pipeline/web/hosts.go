package web

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/pipeline/hosts"
)

// A Folder sums up all that is to be uploaded.
type Folder struct {
	Files       int
	Bytes       int64
	Largest     string // a file's path
	LargestSize int64
}

func measure(dir string) (f Folder, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			if name == ".git" {
				return fs.SkipDir
			}
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		f.Files, f.Bytes = f.Files+1, f.Bytes+info.Size()
		if info.Size() > f.LargestSize {
			f.Largest, f.LargestSize = name, info.Size()
		}
		return nil
	})
	return f, err
}

// Refusals says which common hosts would not take the folder, and why.
func (f Folder) Refusals() (all []string) {
	for _, limit := range hosts.Limits {
		refuse := func(most string) { all = append(all, fmt.Sprintf("%s takes at most %s", limit.Host, most)) }
		if limit.Files > 0 && f.Files > limit.Files {
			refuse(units.Count(limit.Files, "file"))
		}
		if f.LargestSize > limit.File {
			refuse(units.Bytes(limit.File) + " in a file")
		}
		if limit.Total > 0 && f.Bytes > limit.Total {
			refuse(units.Bytes(limit.Total) + " in all")
		}
	}
	return all
}
