package web

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/satchel/satchel/internal/base/units"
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

// hostLimits are from the hosts' documentation. Zero means none.
var hostLimits = []struct {
	host        string
	files       int
	file, total int64
}{
	{"itch.io", 1000, 200e6, 500e6},
	{"Cloudflare Pages", 20_000, 25 << 20, 0},
	{"GitHub", 0, 100 << 20, 0},
	{"Fastly without segmented caching", 0, 20e6, 0},
}

// Refusals says which common hosts would not take the folder, and why.
func (f Folder) Refusals() (all []string) {
	for _, limit := range hostLimits {
		refuse := func(most string) { all = append(all, fmt.Sprintf("%s takes at most %s", limit.host, most)) }
		if limit.files > 0 && f.Files > limit.files {
			refuse(units.Count(limit.files, "file"))
		}
		if f.LargestSize > limit.file {
			refuse(units.Bytes(limit.file) + " in a file")
		}
		if limit.total > 0 && f.Bytes > limit.total {
			refuse(units.Bytes(limit.total) + " in all")
		}
	}
	return all
}
