package scan

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// IsLitter reports whether a file or folder of this name is an editor's or an
// operating system's, and so never an asset.
func IsLitter(name string) bool {
	if name == "" || name[0] == '.' || strings.HasSuffix(name, "~") || strings.HasPrefix(name, "~$") || name[0] == '#' && strings.HasSuffix(name, "#") {
		return true
	}
	name = strings.ToLower(name)
	switch name {
	case "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "icon\r":
		return true
	}
	switch path.Ext(name) {
	case ".swp", ".swo", ".tmp", ".bak", ".orig", ".blend1", ".blend2", ".tiled-session", ".crdownload":
		return true
	}
	return strings.HasSuffix(name, "___jb_tmp___") || strings.HasSuffix(name, "___jb_old___") || strings.HasSuffix(name, ":zone.identifier")
}

// outputMarks are the names of which a folder that Satchel wrote has at least one.
var outputMarks = []string{destination.StateFolder, destination.HeadPath(destination.DefaultChannel), release.BakedHead}

// IsOutput reports whether a folder holds a built or a baked release, and not assets.
func IsOutput(folder string) bool {
	if destination.NewFolder(folder).Used() {
		return true
	}
	return slices.ContainsFunc(outputMarks[1:], func(name string) bool {
		data, err := readAtMost(filepath.Join(folder, name), release.MaxHeadSize)
		if err == nil {
			_, err = release.DecodeHead(data)
		}
		return err == nil
	})
}

// outputAround returns the folder of output that holds a path, or else the path.
func (p *Planner) outputAround(rel string, known map[string]bool) string {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if _, ok := known[dir]; !ok {
			known[dir] = IsOutput(p.absolute(dir))
		}
		if known[dir] {
			rel = dir
		}
	}
	return rel
}

func (p *Planner) skips(rel, base string) bool {
	return IsLitter(base) || isLDtkBackup(rel) || p.skip[rel] || rel == p.manifest.Generated
}

// datedBackup matches the folder of one of LDtk's backups, wherever the project keeps them.
var datedBackup = regexp.MustCompile(`(^|/)(backup|[0-9a-f-]{36})_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d(_crash)?$`)

// isLDtkBackup reports whether a path is one of the copies that LDtk makes of a project at
// each save. Their references lead nowhere, since they lie in another folder than the
// project. Other files in a folder named backups are the game's.
func isLDtkBackup(rel string) bool {
	if strings.HasSuffix(rel, ".ldtk") || strings.HasSuffix(rel, ".ldtkl") {
		return strings.Contains("/"+rel, "/backups/")
	}
	return strings.Count(rel, "-") >= 4 && datedBackup.MatchString(rel) // the count spares most paths the slow match
}

// leftOut reports whether a path, or a folder above it, is skipped.
func (p *Planner) leftOut(rel string) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		if p.skips(rel, path.Base(rel)) {
			return true
		}
	}
	return false
}

// hidesAssets reports whether skipping a folder would leave out more than output.
func hidesAssets(folder string) bool {
	entries, _ := os.ReadDir(folder) // it need not exist
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return !IsLitter(e.Name()) && e.Name() != "packs" && e.Name() != "objects"
	}) && !IsOutput(folder)
}
