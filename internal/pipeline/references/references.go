// Package references finds the files that Tiled and LDtk maps refer to.
package references

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

// A Ref is a path that a map names.
type Ref struct {
	Path string // with slashes; relative to the map's folder unless it is absolute
	Line int

	// Custom is set for a designer's own property or field, which may as well name
	// the next level as something that this one needs.
	Custom bool
}

// IsAbs reports whether a reference's path is absolute on any system.
func IsAbs(target string) bool { return path.IsAbs(target) || len(target) > 2 && target[1:3] == ":/" }

// IsLevel reports whether a file is a map, given whether it has references.
func IsLevel(name string, refers bool) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".tmx", ".tmj", ".ldtk", ".ldtkl":
		return true
	case ".json":
		return refers
	}
	return false
}

// MayRefer reports whether a file's name allows it to be a map, a tileset or a
// template.
func MayRefer(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".tmx", ".tsx", ".tx", ".tmj", ".tsj", ".tj", ".ldtk", ".ldtkl", ".json":
		return true
	}
	return false
}

// Find returns each path that a file refers to, once. A file of another kind has
// none.
func Find(name string, data []byte) ([]Ref, error) {
	if text, err := textfile.Decode(data); err == nil { // else XML may declare its encoding
		data = text
	}
	c := &collector{seen: map[Ref]bool{}}
	var err error
	switch strings.ToLower(path.Ext(name)) {
	case ".tsx", ".tx":
		if bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) { // not TypeScript, or a texture
			err = c.readXML(data)
		}
	case ".tmx":
		err = c.readXML(data)
	case ".tmj", ".tsj", ".tj":
		err = c.readJSON(data, tiledPaths)
	case ".ldtk":
		err = c.readJSON(data, ldtkPaths)
	case ".ldtkl":
		c.base = "../" // a level's paths are relative to its project
		err = c.readJSON(data, ldtkPaths)
	case ".json":
		if bytes.Contains(data, []byte(`"tiledversion"`)) {
			err = c.readJSON(data, tiledPaths)
		} else if bytes.Contains(data, []byte(`"LDtk Project JSON"`)) {
			err = c.readJSON(data, ldtkPaths)
		}
	}
	return c.refs, err
}

type collector struct {
	base string
	refs []Ref
	seen map[Ref]bool // without lines
}

// notAFile matches URLs, and the names of Tiled's own resources.
var notAFile = regexp.MustCompile(`^(:/|qrc:|ext:|[A-Za-z][A-Za-z0-9+.-]+://)`)

func (c *collector) add(ref Ref) {
	ref.Path = strings.ReplaceAll(ref.Path, `\`, "/")
	key := Ref{Path: ref.Path, Custom: ref.Custom}
	if ref.Path == "" || ref.Path == "." || c.seen[key] || notAFile.MatchString(ref.Path) {
		return
	}
	c.seen[key] = true
	if !IsAbs(ref.Path) {
		ref.Path = c.base + ref.Path
	}
	c.refs = append(c.refs, ref)
}
