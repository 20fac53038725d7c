package scaffold

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

var (
	tiers     = release.DefaultQualities()
	platforms = []string{"windows", "linux", "darwin", "android", "ios", "web"}

	commonLanguages = strings.Fields("ar cs da de el en es fi fr he hi hu id it ja ko nb nl no pl pt ro ru sv th tr uk vi zh")
	englishWords    = strings.Fields("he hi id it no")

	// A language menu shows all its flags at once, so they are not variants.
	flagFile = regexp.MustCompile(`(?i)(^|[^a-z])flags?[^a-z]\{language\}\.`)

	// Most words of three letters are some language's code, so only two count.
	languageCode = regexp.MustCompile(`^[a-z]{2}([-_@][A-Za-z0-9]+)*$`)
	localeFolder = regexp.MustCompile(`(?i)local|(^|[^{])lang|i18n|l10n|transl`)

	// Inside a name, the next word is easily taken for part of the language, as in en_ui.txt.
	languageInName = regexp.MustCompile(`^[a-z]{2}([-_][A-Z][a-z]{3})?([-_]([A-Z]{2}|419)|-[a-z]{2})?(@[a-z]+)?$`)
)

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

// A template is a pattern with variables, and the values that files give them.
type template struct {
	pattern string
	words   []string

	// wide is, for a variable in a file's name, the pattern with * for the rest of the name.
	wide string
}

func (t template) languages() []string {
	return slices.DeleteFunc(slices.Clone(t.words), func(w string) bool { return variableOf(w) != release.Language })
}

// findTemplates selects a pattern for each place where names differ in a language, a tier
// or a platform. If declare is set, the manifest must list the languages, or
// else {language} would also match other words, as in old_intro.txt.
func findTemplates(files []string) (best *selection, declare bool) {
	candidates := plausibleTemplates(files)
	best = newSelection(new(config.Manifest), files, candidates)
	var all []string
	for _, t := range candidates {
		all = append(all, t.languages()...)
	}
	if best.refusedAny && len(all) > 0 {
		declared := newSelection(&config.Manifest{Languages: sortedSet(all)}, files, candidates)
		if len(declared.matches) > len(best.matches) {
			best, declare = declared, true
		}
	}
	return best, declare
}

// plausibleTemplates returns the templates that the files suggest, in the order in which a
// manifest must have them.
func plausibleTemplates(files []string) []template {
	byPattern := map[string]template{}
	for _, f := range files {
		for _, t := range templatesOf(f) {
			t.words = sortedSet(append(t.words, byPattern[t.pattern].words...))
			byPattern[t.pattern] = t
		}
	}
	// A pattern with more variables must come before one that also matches its files. Of two
	// readings of a name, such as pt_BR_intro.txt, the one with more values is tried first.
	return slices.SortedFunc(slices.Values(slices.DeleteFunc(slices.Collect(maps.Values(byPattern)), implausible)), func(a, b template) int {
		return cmp.Or(strings.Count(b.pattern, "{")-strings.Count(a.pattern, "{"), len(b.words)-len(a.words), strings.Compare(a.pattern, b.pattern))
	})
}

// implausible rejects words that are language codes by accident, such as "bg" for
// background, the compass points "ne", "se" and "sw", or "hi" and "no".
func implausible(t template) bool {
	if flagFile.MatchString(t.pattern) {
		return true
	}
	if localeFolder.MatchString(t.pattern) && (len(t.words) > 1 || !followedByWord.MatchString(t.pattern)) {
		return false
	}
	unusual := slices.DeleteFunc(t.languages(), func(word string) bool { return slices.Contains(commonLanguages, word[:2]) })
	allowed := len(t.words) / 4
	if len(t.words) > 2 && slices.Contains(t.words, "en") { // English and a second language vouch for a rare third
		allowed = max(allowed, 1)
	}
	onlyEnglishWords := !slices.ContainsFunc(t.words, func(word string) bool { return !slices.Contains(englishWords, word) })
	return len(t.words) <= strings.Count(t.pattern, "{") || len(unusual) > allowed || onlyEnglishWords
}

var followedByWord = regexp.MustCompile(`\}([-_ ]|\..*\.)`)

// templatesOf returns the ways to read a file's path as a pattern with variables.
func templatesOf(file string) []template {
	dir, name := path.Split(file)
	var words, folders []string
	last := -1 // the last folder that is a variable
	for folder := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		variable := variableOf(folder)
		if variable == "" || slices.ContainsFunc(words, func(w string) bool { return variableOf(w) == variable }) {
			folders = append(folders, escape(folder))
			continue
		}
		words, last, folders = append(words, folder), len(folders), append(folders, "{"+variable+"}")
	}
	if last >= 0 {
		return []template{{pattern: strings.Join(folders[:last+1], "/") + "/**", words: words}}
	}
	return templatesInName(strings.Join(append(folders, ""), "/"), name)
}

// templatesInName finds a language anywhere in a file's name, and a tier or a platform at
// its end. Elsewhere those are more often plain words, as in low_health.png.
func templatesInName(dir, name string) (found []template) {
	ext := path.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	isEdge := func(i int) bool { return i < 0 || i == len(stem) || strings.IndexByte("._-@ ", stem[i]) >= 0 }
	for start := range len(stem) {
		for end := start + 2; end <= len(stem) && isEdge(start-1); end++ {
			before, word, after := stem[:start], stem[start:end], stem[end:]
			if !isEdge(end) || word == stem && dir == "" {
				continue
			}
			variable := variableOf(word)
			if variable == "" || !languageInName.MatchString(word) && (variable == release.Language || after != "") {
				continue
			}
			left, right := "", ""
			if before != "" {
				left = "*" + before[len(before)-1:]
			}
			if after != "" {
				right = after[:1] + "*"
			}
			variable = "{" + variable + "}"
			t := template{dir + escape(before) + variable + escape(after+ext), []string{word}, dir + left + variable + right + escape(ext)}
			found = append(found, t)
		}
	}
	return found
}
