package inspector

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
)

// maxListed bounds each list in an answer.
const maxListed = 500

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
	Errors    int       `json:"errors"` // among all problems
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
	for language := range languages {
		s.Languages = append(s.Languages, languageTag(language))
	}
	s.Languages = slices.Compact(slices.Sorted(slices.Values(s.Languages)))
	for _, p := range e.Problems {
		if !p.Warning {
			s.Errors++
		}
	}
	for _, p := range e.Problems.ErrorsFirst()[:len(e.Problems)-s.Unlisted] {
		s.Problems = append(s.Problems, fault(p))
	}
	reply(w, s)
}

// languageTag spells a language as the page's menu does: "en_US.UTF-8" is "en-US", and a
// locale that names no language, such as "C", is "". A game's own name stays as it is.
func languageTag(name string) string {
	if locale.IsNeutral(name) {
		return ""
	}
	if tag, err := locale.Canonical(name); err == nil {
		return tag
	}
	return name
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
	File   string            `json:"file"`
	Bytes  int64             `json:"bytes"`
	SHA256 release.Digest    `json:"sha256"`
}

func describe(e *devserver.Edition, c *release.Concept) concept {
	row := concept{
		Name: c.Name, Template: c.Template, Bytes: sizeOf(*c), Core: c.Core, Image: isImage(c.Name) || isImage(c.Template),
		Bundles: c.Bundles, Needs: c.Needs[:min(len(c.Needs), maxListed)],
	}
	for _, v := range c.Variants[:min(len(c.Variants), maxListed)] {
		row.Variants = append(row.Variants, variant{v.When, e.FileOf(c, v.When), v.Size, v.SHA256})
	}
	return row
}

func isImage(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"}, strings.ToLower(path.Ext(name)))
}

func (in *inspector) serveConcept(w http.ResponseWriter, r *http.Request) {
	e := in.Server.Edition()
	if c := e.Concept(r.FormValue("name")); c != nil {
		reply(w, describe(e, c))
	} else {
		http.Error(w, "there is no such concept now", http.StatusNotFound)
	}
}
