// Package scaffold writes files for a game's project: a first manifest, and Go
// constants for the names in an index.
package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/pipeline/scan"
)

var (
	coreFolders = []string{"core", "boot", "splash", "menu", "ui", "fonts"}
	special     = regexp.MustCompile(`[*?\[{}<]|^[ \x{a0}]`) // a manifest's values are trimmed
)

// Manifest returns the text of a satchel.toml for a folder that has none, given the plan of that
// folder. It builds the same concepts and bundles. Whatever would change those is in a comment.
func Manifest(p *scan.Plan) string {
	var files, core, foreign []string
	for _, c := range p.Index.Concepts {
		files = append(files, c.Name)
		if top, _, inFolder := strings.Cut(c.Name, "/"); inFolder && slices.Contains(coreFolders, strings.ToLower(top)) {
			core = append(core, top+"/**")
		}
	}
	for _, name := range p.Foreign {
		foreign = append(foreign, escape(name))
	}

	var b strings.Builder
	b.WriteString("# How the files in this folder become concepts. A file that no [[asset]] matches is\n# a concept named by its path. See docs/reference/manifest.md in Satchel for every key.\n")
	b.WriteString("\n# Built into the game by \"satchel bake\". Everything else is downloaded.\n" + list("core", sortedSet(core), "menu/**"))
	b.WriteString("\n# Never published.\n" + list("exclude", nil, "notes/**"))
	if len(foreign) > 0 {
		b.WriteString("\n# These are not in the format that their names say, so only the game can check them.\n" + list("own-decoder", foreign, ""))
	}
	offerVariants(&b, files)
	b.WriteString("# Each top-level folder is a bundle, until you define one here. Bundles are prefetched in\n# this order. With auto = true, every player fetches one in the background.\n")
	for _, bundle := range p.Index.Bundles {
		fmt.Fprintf(&b, "# [[bundle]]\n# name = %q\n# include = [%q]\n\n", bundle.Name, escape(bundle.Name)+"/**")
	}
	b.WriteString("# Smaller images for weaker machines. Add filter = \"nearest\" for pixel art.\n# [[generate]]\n# files = \"**/*.png\"\n# scale = { low = 0.25, medium = 0.5 }\n")
	return b.String()
}

// offerVariants writes, as comments, the tables that would make variants of the files.
func offerVariants(b *strings.Builder, files []string) {
	s, declare := findTemplates(files)
	languages := sortedSet(s.languages)
	if declare {
		b.WriteString("\n# The words that {language} stands for inside a name. The tables below need this.\n# " + list("languages", languages, ""))
	}
	if len(languages) > 0 && !slices.Contains(languages, "en") {
		fmt.Fprintf(b, "\n# For a player whose language has no file. There are no files for the default, \"en\".\n# default-language = %q\n", languages[0])
	}
	b.WriteString("\n# Files that differ only in a {variable} can be variants of one concept. The game then\n# asks for the name without that part, and gets the player's variant.\n")
	if len(s.patterns) == 0 {
		b.WriteString("# [[asset]]\n# files = \"locales/{language}/**\"\n\n")
	}
	for i, pattern := range s.patterns {
		file := s.examples[i]
		fmt.Fprintf(b, "# This would make %q a variant of %q.\n# [[asset]]\n# files = %q\n\n", file, s.matches[file].Name(""), pattern)
	}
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
