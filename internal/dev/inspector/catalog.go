package inspector

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/release"
)

// maxListed bounds each list in an answer.
const maxListed = 500

// A catalog is an edition, prepared for searching.
type catalog struct {
	*devserver.Edition
	folded func() []string // each concept's name and source path, as searches compare them
}

func (in *inspector) catalogOf(e *devserver.Edition) *catalog {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.catalog == nil || in.catalog.Sequence != e.Sequence {
		in.catalog = &catalog{e, sync.OnceValue(func() []string {
			texts := make([]string, len(e.Index().Concepts))
			for i, c := range e.Index().Concepts {
				texts[i] = fold(c.Name)
				if c.Template != "" {
					texts[i] += " " + fold(c.Template)
				}
			}
			return texts
		})}
	}
	return in.catalog
}

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }

type summary struct {
	Title     string    `json:"title"`
	Sequence  uint64    `json:"sequence"`
	Built     time.Time `json:"built"`
	TookMS    int64     `json:"tookMs"`
	Concepts  int       `json:"concepts"`
	Bytes     int64     `json:"bytes"`
	Bundles   []bundle  `json:"bundles"`
	Problems  []fault   `json:"problems"`
	Unlisted  int       `json:"unlisted"` // problems
	Languages []string  `json:"languages"`
	Qualities []string  `json:"qualities"`
}

type bundle struct {
	Name     string `json:"name"`
	Auto     bool   `json:"auto"`
	Concepts int    `json:"concepts"`
	Bytes    int64  `json:"bytes"`
}

type fault struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Warning bool   `json:"warning"`
}

// serveSummary answers when the edition is not the one that the page has.
func (in *inspector) serveSummary(w http.ResponseWriter, r *http.Request) {
	after := r.FormValue("after")
	e := in.Server.Await(r.Context(), after)
	if strconv.FormatUint(e.Sequence, 10) == after {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	s := summary{
		Title: in.Title, Sequence: e.Sequence, Built: e.Built, TookMS: e.Took.Milliseconds(), Concepts: len(e.Index().Concepts),
		Bundles: make([]bundle, len(e.Index().Bundles)), Problems: []fault{}, Unlisted: max(0, len(e.Problems)-maxListed), Qualities: e.Index().Qualities,
	}
	if len(s.Qualities) == 0 {
		s.Qualities = release.DefaultQualities()
	}
	bundles := map[string]*bundle{}
	for i, b := range e.Index().Bundles {
		s.Bundles[i], bundles[b.Name] = bundle{Name: b.Name, Auto: b.Auto}, &s.Bundles[i]
	}
	languages := map[string]bool{cmp.Or(e.Index().DefaultLanguage, "en"): true}
	for _, c := range e.Index().Concepts {
		size := sizeOf(c)
		s.Bytes += size
		for _, name := range c.Bundles {
			if b := bundles[name]; b != nil {
				b.Concepts, b.Bytes = b.Concepts+1, b.Bytes+size
			}
		}
		for _, v := range c.Variants {
			if language := v.When[release.Language]; language != "" {
				languages[language] = true
			}
		}
	}
	s.Languages = slices.Sorted(maps.Keys(languages))
	for _, p := range devserver.ErrorsFirst(e.Problems)[:len(e.Problems)-s.Unlisted] {
		s.Problems = append(s.Problems, fault(p))
	}
	reply(w, s)
}

func sizeOf(c release.Concept) (size int64) {
	for _, v := range c.Variants {
		size += v.Size
	}
	return size
}

// A concept is a row of the list.
type concept struct {
	Name     string    `json:"name"`
	Template string    `json:"template"`
	Bytes    int64     `json:"bytes"`
	Core     bool      `json:"core"`
	Image    bool      `json:"image"`
	Bundles  []string  `json:"bundles,omitempty"`
	Needs    []string  `json:"needs,omitempty"`
	Variants []variant `json:"variants"`
}

type variant struct {
	When   map[string]string `json:"when,omitempty"`
	Bytes  int64             `json:"bytes"`
	SHA256 release.Digest    `json:"sha256"`
}

func describe(c release.Concept) concept {
	row := concept{
		Name: c.Name, Template: c.Template, Bytes: sizeOf(c), Core: c.Core, Image: isImage(c.Name) || isImage(c.Template),
		Bundles: c.Bundles, Needs: c.Needs[:min(len(c.Needs), maxListed)],
	}
	for _, v := range c.Variants[:min(len(c.Variants), maxListed)] {
		row.Variants = append(row.Variants, variant{v.When, v.Size, v.SHA256})
	}
	return row
}

func isImage(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"}, strings.ToLower(path.Ext(name)))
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
	c, words, bundle := in.catalogOf(in.Server.Edition()), strings.Fields(fold(r.FormValue("q"))), r.FormValue("bundle")
	found := conceptPage{Rows: []concept{}}
	for i, text := range c.folded() {
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) ||
			bundle != "" && !slices.Contains(c.Index().Concepts[i].Bundles, bundle) {
			continue
		}
		found.Total++
		if found.Total > offset && len(found.Rows) < limit {
			found.Rows = append(found.Rows, describe(c.Index().Concepts[i]))
		}
	}
	reply(w, found)
}

func (in *inspector) serveConcept(w http.ResponseWriter, r *http.Request) {
	if c := in.Server.Edition().Concept(r.FormValue("name")); c != nil {
		reply(w, describe(*c))
	} else {
		http.Error(w, "there is no such concept now", http.StatusNotFound)
	}
}
