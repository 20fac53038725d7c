package scan

import (
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// This file keeps what is private out of a plan: secrets, and the artists' work files.

// checkContent reports what is wrong with publishing an output's content.
func (a *assembly) checkContent(o *output, c content) {
	if a.leaks(o, c) {
		a.problems.Add(o.file.name, 0, "%sthere is %s, which every player could read: move the file out of the source folder, "+
			"or in %s list it under exclude, or under allow-secrets if it is meant for players", o.where(), c.secret, config.FileName)
	}
	a.checkDecodable(o, c)
}

// where starts a message about an output's content.
func (o *output) where() string {
	if o.job != nil {
		return "in what [[generate]] makes of it, "
	}
	return ""
}

func (p *Planner) leaks(o *output, c content) bool {
	return c.secret != "" && !o.matchesAny(p.manifest.AllowSecrets)
}

// IsLayeredArt reports whether a file's name is that of a painting or modelling program's own
// document. Aseprite's are not among them, since games load those as they are.
func IsLayeredArt(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".psd", ".psb", ".xcf", ".kra", ".ora", ".blend", ".pdn", ".afphoto", ".afdesign", ".procreate", ".sai", ".sai2":
		return true
	}
	return false
}

// namesFormatOf reports whether a pattern that takes a file spells out its extension.
func (p *Planner) namesFormatOf(f *file) bool {
	patterns := slices.Clone(f.matched)
	for _, o := range f.outputs {
		patterns = append(patterns, o.selected...)
	}
	for _, pattern := range p.manifest.OwnDecoder {
		if pattern.Matches(f.name) {
			patterns = append(patterns, pattern)
		}
	}
	return slices.ContainsFunc(patterns, func(pattern *config.Pattern) bool {
		return strings.Contains(path.Ext(pattern.String()), path.Ext(f.name)[1:])
	})
}

// withholds reports whether an output is a work file that nothing asks for. What a command
// makes of one is wanted.
func (a *assembly) withholds(o *output) bool {
	return o.file.workFile && !a.referred[o.file] && (o.job == nil || o.job.generator.Scale != nil)
}

func (a *assembly) reportWorkFiles(names []string) {
	if len(names) > 0 {
		a.problems.Warn("", 0, "left out %s, such as %q: list such files under exclude in %s, or to publish them, add [[asset]] with files = %q",
			units.Count(len(names), "layered art source"), names[0], config.FileName, "**/*"+path.Ext(names[0]))
	}
}
