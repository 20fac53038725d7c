package inspector

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/dev/devserver"
)

// A searchIndex is an edition, prepared for searching.
type searchIndex struct {
	*devserver.Edition
	texts func() []string // each concept's name and the paths of its files, folded
}

func (in *inspector) searchIndexOf(e *devserver.Edition) *searchIndex {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.search == nil || in.search.Edition != e {
		in.search = &searchIndex{e, sync.OnceValue(func() []string { return searchTexts(e) })}
	}
	return in.search
}

func searchTexts(e *devserver.Edition) []string {
	texts := make([]string, len(e.Index().Concepts))
	for i, c := range e.Index().Concepts {
		names := []string{c.Name}
		if c.Template != "" {
			names = append(names, c.Template)
		}
		for _, v := range c.Variants {
			names = append(names, e.FileOf(&c, v.When))
		}
		texts[i] = fold(strings.Join(slices.Compact(names), " "))
	}
	return texts
}

// fold returns the form in which searches compare text.
func fold(text string) string {
	return strings.ReplaceAll(strings.ToLower(norm.NFC.String(text)), `\`, "/")
}

// searchWords splits a query. It may be a path as a file manager or an editor copies it:
// in quotes, and starting above the source folder, whose path is root.
func searchWords(query, root string) []string {
	query, root = strings.Trim(fold(query), ` "'`), fold(root)
	for _, prefix := range []string{root + "/", "./", path.Base(root) + "/"} {
		if rest, ok := strings.CutPrefix(query, prefix); ok && rest != "" {
			query = rest
		}
	}
	return strings.Fields(query)
}

type conceptPage struct {
	Total int       `json:"total"`
	Rows  []concept `json:"rows"`
}

// serveConcepts gives one page of the concepts that have every word of the query.
func (in *inspector) serveConcepts(w http.ResponseWriter, r *http.Request) {
	offset, offsetErr := strconv.Atoi(r.FormValue("offset"))
	limit, limitErr := strconv.Atoi(r.FormValue("limit"))
	if offsetErr != nil || limitErr != nil || offset < 0 || limit > maxListed {
		http.Error(w, "want an offset, and a limit of at most "+strconv.Itoa(maxListed), http.StatusBadRequest)
		return
	}
	e, words, bundle := in.searchIndexOf(in.Server.Edition()), searchWords(r.FormValue("q"), in.Server.Root()), r.FormValue("bundle")
	found, concepts := conceptPage{Rows: []concept{}}, e.Index().Concepts
	for i, text := range e.texts() {
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) ||
			bundle != "" && !slices.Contains(concepts[i].Bundles, bundle) {
			continue
		}
		found.Total++
		if found.Total > offset && len(found.Rows) < limit {
			found.Rows = append(found.Rows, describe(e.Edition, &concepts[i]))
		}
	}
	reply(w, found)
}
