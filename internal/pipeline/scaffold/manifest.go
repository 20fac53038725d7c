// Package scaffold writes files for a game's project: a first manifest, and Go
// constants for the names in an index.
package scaffold

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

var (
	workFiles   = []string{".psd", ".xcf", ".kra", ".aseprite", ".ase", ".blend", ".ai", ".aup3", ".flp"}
	coreFolders = []string{"core", "boot", "splash", "menu", "ui", "fonts"}
	tiers       = new(config.Manifest).Tiers()
	platforms   = []string{"windows", "linux", "darwin", "android", "ios", "web"}

	commonLanguages = strings.Fields("ar cs da de el en es fi fr he hi hu id it ja ko nl no pl pt ro ru sv th tr uk vi zh")

	// Most words of three letters are some language's code, so only two count.
	languageCode = regexp.MustCompile(`^[a-z]{2}([-_@][A-Za-z0-9]+)*$`)
	localeFolder = regexp.MustCompile(`(?i)local|(^|[^{])lang|i18n|l10n|transl`)
	special      = regexp.MustCompile(`[*?\[{}<]|^[ \x{a0}]`) // a manifest's values are trimmed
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
	templates, languages := findTemplates(kept)
	for _, f := range kept {
		top, _, inFolder := strings.Cut(f, "/")
		varies := slices.ContainsFunc(templates, func(t string) bool { return t[0] == '{' && variableOf(top) != "" })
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

func isLanguage(word string) bool {
	_, err := locale.Canonical(word)
	return err == nil
}

// variableOf returns the variable that a word could be a value of, or "".
func variableOf(word string) string {
	switch {
	case slices.Contains(tiers, word):
		return release.Quality
	case slices.Contains(platforms, word):
		return release.Platform
	case languageCode.MatchString(word) && isLanguage(word):
		return release.Language
	}
	return ""
}

// findTemplates returns a pattern for each place where names differ in a language,
// a tier or a platform, and the languages.
func findTemplates(files []string) (templates, languages []string) {
	values := map[string][]string{} // by pattern
	for _, f := range files {
		if pattern, words := templateOf(f); pattern != "" {
			values[pattern] = append(values[pattern], words...)
		}
	}
	// A pattern with more variables must come before one that also matches its files.
	patterns := slices.Sorted(maps.Keys(values))
	slices.SortStableFunc(patterns, func(a, b string) int { return strings.Count(b, "{") - strings.Count(a, "{") })
	for _, pattern := range patterns {
		words := sortedSet(values[pattern])
		if plausible(pattern, words) && takesOnly(pattern, words, files) {
			templates = append(templates, pattern)
			languages = append(languages, slices.DeleteFunc(words, func(w string) bool { return variableOf(w) != release.Language })...)
		}
	}
	return templates, sortedSet(languages)
}

// plausible rejects words that are language codes by accident, such as "bg" for
// background, or the compass points "ne", "se" and "sw".
func plausible(pattern string, words []string) bool {
	if localeFolder.MatchString(pattern) {
		return true
	}
	unusual := 0
	for _, word := range words {
		if variableOf(word) == release.Language && !slices.Contains(commonLanguages, word[:2]) {
			unusual++
		}
	}
	return len(words) > strings.Count(pattern, "{") && unusual <= len(words)/4
}

// takesOnly reports whether the pattern matches, with nothing but words as values.
func takesOnly(pattern string, words, files []string) bool {
	compiled, err := new(config.Manifest).Compile(pattern)
	if err != nil {
		return false
	}
	matched := false
	for _, f := range files {
		match, ok := compiled.Match(f)
		matched = matched || ok
		for variable, value := range match.When {
			if !slices.Contains(words, value) && (variable != release.Language || !localeFolder.MatchString(pattern) || !isLanguage(value)) {
				return false
			}
		}
	}
	return matched
}

// templateOf returns a file's path as a pattern with variables, and their values.
func templateOf(file string) (pattern string, words []string) {
	segments := strings.Split(file, "/")
	name, last := segments[len(segments)-1], -1
	claim := func(word string) string {
		variable := variableOf(word)
		if variable == "" || slices.ContainsFunc(words, func(w string) bool { return variableOf(w) == variable }) {
			return ""
		}
		words = append(words, word)
		return "{" + variable + "}"
	}
	folders := segments[:len(segments)-1]
	for i, folder := range folders {
		if folders[i] = claim(folder); folders[i] != "" {
			last = i
		} else {
			folders[i] = escape(folder)
		}
	}
	if last >= 0 {
		return strings.Join(folders[:last+1], "/") + "/**", words
	}
	ext := path.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	for i := range len(stem) {
		if i == 0 && len(folders) > 0 || i > 1 && strings.IndexByte("._-@", stem[i-1]) >= 0 {
			if variable := claim(stem[i:]); variable != "" {
				return path.Join(append(folders, escape(stem[:i])+variable+escape(ext))...), words
			}
		}
	}
	return "", nil
}
