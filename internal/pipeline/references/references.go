// Package references finds the files that a map, a model, a sprite sheet or a bitmap font
// refers to.
package references

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

// A Ref is a path that a file names.
type Ref struct {
	Path string // with slashes; relative to the file's folder unless it is absolute
	Line int

	// Custom is set for a designer's own property or field, which may as well name
	// the next level as something that this one needs.
	Custom bool

	IfMissing Severity

	// Written is the path as the file has it, if that is not one which an fs.FS takes.
	Written string `json:",omitempty"`
}

// A Severity says what it means that the file of a [Ref] is missing.
type Severity int

const (
	// Fail stops a build.
	Fail Severity = iota
	// Warn is for formats that games often read without following their paths.
	Warn
	// Ignore is for text that only looks like a path.
	Ignore
)

// Found is what [Find] learns of a file.
type Found struct {
	Refs []Ref `json:",omitempty"` // each path once

	// Level is set for a map, whatever its file's extension.
	Level bool `json:",omitempty"`

	// Model is set for a file that addresses its images by fractions of their size. Any
	// other does so by pixel, except through a Custom reference.
	Model bool `json:",omitempty"`
}

// IsAbs reports whether a reference's path is absolute on any system.
func IsAbs(target string) bool {
	target = slashed(target)
	return path.IsAbs(target) || len(target) > 2 && target[1:3] == ":/"
}

func slashed(target string) string { return strings.ReplaceAll(target, `\`, "/") }

// IsLevel reports whether a file's name shows that it is a map.
func IsLevel(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".tmx", ".tmj", ".ldtk", ".ldtkl":
		return true
	}
	return false
}

// MayRefer reports whether a file's name allows it to have references.
func MayRefer(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".tsx", ".tx", ".tsj", ".tj", ".json", ".xml", ".gltf", ".glb", ".fnt", ".plist", ".pack", ".obj", ".mtl":
		return true
	}
	return IsLevel(name) || isAtlas(name)
}

// isAtlas also knows the name that Spine gives its atlases for Unity.
func isAtlas(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".txt"), ".atlas")
}

// Find returns the paths that a file refers to. A file of another kind has none. The
// error is for a broken file of Tiled or LDtk: other formats give what could be read.
func Find(name string, data []byte) (Found, error) {
	if text, err := textfile.Decode(data); err == nil { // else it is binary, or XML that declares its encoding
		data = text
	}
	c := &collector{seen: map[Ref]bool{}, Found: Found{Level: IsLevel(name)}}
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	isXML := bytes.HasPrefix(bytes.TrimSpace(data), []byte("<"))
	var err error
	switch ext := strings.ToLower(path.Ext(name)); {
	case ext == ".tmx", isXML && (ext == ".tsx" || ext == ".tx"): // not TypeScript, or a texture
		err = readXML(data, c.tiledElement)
	case ext == ".tmj", ext == ".tsj", ext == ".tj", ext == ".json" && has(`"tiledversion"`):
		err = readJSON(data, c.tiledObject)
	case ext == ".ldtk", ext == ".json" && has(`"LDtk Project JSON"`):
		c.Level = true
		err = readJSON(data, c.ldtkObject)
	case ext == ".ldtkl":
		c.base = "../" // a level's paths are relative to its project
		err = readJSON(data, c.ldtkObject)

	case ext == ".json" && has(`"template"`) && has(`"object"`) && isTemplate(data):
		c.atMost = Warn
		_ = readJSON(data, c.tiledObject)
	case ext == ".gltf":
		c.Model = true
		_ = readJSON(data, c.gltfObject)
	case ext == ".glb":
		c.Model = true
		_ = readJSON(glbJSON(data), c.gltfObject)
	case ext == ".json" && has(`"frames"`) && has(`"meta"`):
		_ = readJSON(data, c.sheetObject)
	case (ext == ".json" || ext == ".fnt") && has(`"pages"`) && has(`"chars"`):
		_ = readJSON(data, c.fontObject)
	case ext == ".xml" && (has("<TextureAtlas") || has("<font") && has("<pages")), ext == ".fnt" && isXML:
		_ = readXML(bytes.ToValidUTF8(data, []byte("?")), c.atlasElement)
	case ext == ".fnt":
		c.readFont(data)
	case isAtlas(name), ext == ".pack" && atlasStart.Match(data):
		c.readAtlas(data)
	case ext == ".plist":
		c.readPlist(name, data)
	case ext == ".obj":
		c.Model = true
		c.readOBJ(data)
	case ext == ".mtl":
		c.Model = true
		c.readMTL(data)
	}
	return c.Found, err
}

type collector struct {
	Found
	base   string       // what the file's paths are relative to
	atMost Severity     // the worst that a missing file can be
	seen   map[Ref]bool // without lines
}

// notAFile matches URLs, embedded data, and the names of Tiled's own resources.
var notAFile = regexp.MustCompile(`^(:/|qrc:|ext:|data:|[A-Za-z][A-Za-z0-9+.-]+://)`)

// add notes paths, each with the other fields of kind.
func (c *collector) add(kind Ref, paths ...text) {
	kind.IfMissing = max(kind.IfMissing, c.atMost)
	for _, p := range paths {
		ref := kind
		ref.Path = slashed(p.value)
		if ref.Written == "" && ref.Path != p.value {
			ref.Written = p.value
		}
		if ref.Path == "" || ref.Path == "." || notAFile.MatchString(ref.Path) || c.seen[ref] {
			continue
		}
		c.seen[ref] = true
		if ref.Line = p.line; !IsAbs(ref.Path) {
			ref.Path = c.base + ref.Path
		}
		c.Refs = append(c.Refs, ref)
	}
}

// A text is a string in a file.
type text struct {
	value string
	line  int
}
