// Package scaffold writes files for a game's project: a first manifest, and Go
// constants for the names in an index.
package scaffold

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	workFiles   = []string{".psd", ".xcf", ".kra", ".aseprite", ".ase", ".blend", ".ai", ".aup3", ".flp"}
	coreFolders = []string{"core", "boot", "splash", "menu", "ui", "fonts"}
	special     = regexp.MustCompile(`[*?\[{}<]|^[ \x{a0}]`) // a manifest's values are trimmed
)

// Manifest returns the text of a satchel.toml that builds these files. Their paths
// have slashes.
func Manifest(files []string) string {
	var exclude, kept, folders, core []string
	for _, f := range files {
		if ext := path.Ext(f); slices.Contains(workFiles, strings.ToLower(ext)) {
			exclude = append(exclude, "**/*"+ext)
			continue
		}
		kept = append(kept, f)
	}
	templates, languages, declare := findTemplates(kept)
	for _, f := range kept {
		top, _, inFolder := strings.Cut(f, "/")
		varies := slices.ContainsFunc(templates, func(t string) bool { return variableOf(top) != "" && strings.HasPrefix(t, "{"+variableOf(top)+"}/") })
		if inFolder && !varies {
			folders = append(folders, top)
		}
	}
	folders = sortedSet(folders)
	for _, folder := range folders {
		if slices.Contains(coreFolders, strings.ToLower(folder)) {
			core = append(core, folder+"/**")
		}
	}

	var b strings.Builder
	b.WriteString("# How the files in this folder become concepts. A file that no [[asset]] matches is\n# a concept named by its path. See docs/reference/manifest.md in Satchel for every key.\n")
	b.WriteString("\n# Built into the game by \"satchel bake\". Everything else is downloaded.\n" + list("core", core, "menu/**"))
	b.WriteString("\n# Never published.\n" + list("exclude", sortedSet(exclude), "**/*.psd"))
	if declare {
		b.WriteString("\n# The words that {language} stands for inside a name. Add each new language here.\n" + list("languages", languages, ""))
	}
	if len(languages) > 0 && !slices.Contains(languages, "en") {
		fmt.Fprintf(&b, "\n# For a player whose language has no file. There are no files for the default, \"en\".\n# default-language = %q\n", languages[0])
	}
	b.WriteString("\n# Files that differ only in a {variable} are variants of one concept.\n")
	if len(templates) == 0 {
		b.WriteString("# [[asset]]\n# files = \"locales/{language}/**\"\n\n")
	}
	for _, t := range templates {
		fmt.Fprintf(&b, "[[asset]]\nfiles = %q\n\n", t)
	}
	b.WriteString("# Bundles are prefetched in this order. With auto = true, every player fetches one\n# in the background.\n")
	for _, folder := range folders {
		fmt.Fprintf(&b, "[[bundle]]\nname = %q\ninclude = [%q]\n\n", folder, escape(folder)+"/**")
	}
	b.WriteString("# Smaller images for weaker machines. Add filter = \"nearest\" for pixel art.\n# [[generate]]\n# files = \"**/*.png\"\n# scale = { low = 0.25, medium = 0.5 }\n")
	return b.String()
}

func sortedSet(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func escape(literal string) string { return special.ReplaceAllString(literal, "[$0]") }

func list(key string, values []string, example string) string {
	if len(values) == 0 {
		return fmt.Sprintf("# %s = [%q]\n", key, example)
	}
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = strconv.Quote(v)
	}
	return fmt.Sprintf("%s = [%s]\n", key, strings.Join(quoted, ", "))
}
