//go:build !js

package catalog

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Each generation of the catalogue has a number, which is in the names of its files.
const (
	filePrefix       = "catalogue-"
	fileSuffix       = ".db"
	unfinishedSuffix = ".db.new"
	lockSuffix       = ".lock"
)

func (c *Catalog) name(generation uint64, suffix string) string {
	return filepath.Join(c.dir, filePrefix+strconv.FormatUint(generation, 10)+suffix)
}

// generationOf returns the number in a name with that suffix, or 0 for any other name.
func generationOf(name, suffix string) uint64 {
	n, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, filePrefix), suffix), 10, 63)
	if name != filePrefix+strconv.FormatUint(n, 10)+suffix {
		return 0
	}
	return n
}

// A listing says which generations the folder holds. A number is 0 if there is none.
type listing struct {
	newest  uint64   // the highest that is finished
	highest uint64   // the highest, finished or not
	stale   []string // the files of generations below newest
}

func (c *Catalog) list() (l listing) {
	entries, _ := os.ReadDir(c.dir) // a folder that is gone holds none
	for _, e := range entries {
		if !e.IsDir() {
			l.newest = max(l.newest, generationOf(e.Name(), fileSuffix))
			l.highest = max(l.highest, l.newest, generationOf(e.Name(), unfinishedSuffix))
		}
	}
	for _, e := range entries {
		for _, suffix := range []string{fileSuffix, unfinishedSuffix, lockSuffix} {
			if n := generationOf(e.Name(), suffix); 0 < n && n < l.newest {
				l.stale = append(l.stale, filepath.Join(c.dir, e.Name()))
			}
		}
	}
	return l
}
