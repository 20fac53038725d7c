//go:build !js

package campaign

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
)

// The game that the campaigns play has a few releases, in two languages.
const (
	releases   = 4
	keptBundle = "town"
	greeting   = "menu/greeting" // the one concept that has languages
)

var (
	bundles   = []string{keptBundle, "forest", "cave"}
	languages = []string{"en", "de"}
)

// A shape is one of the files that every bundle has. Together they travel in every
// way, and are stored both in the catalogue and in files.
type shape struct {
	name         string
	size         int
	compressible bool
	change       change
}

type change int

const (
	never    change = iota
	slightly        // so that a patch is worth having
	wholly
)

var shapes = []shape{
	{"empty", 0, false, never},
	{"tiny", 100, false, wholly},
	{"sprite", 3_000, false, wholly},
	{"icon", 2_000, false, never},
	{"script", 9_000, true, wholly},
	{"table", 20_000, true, slightly},
	{"music", 140_000, false, wholly},
	{"atlas", 80_000, false, slightly},
	{"map", 100_000, true, wholly},
}

func members(bundles ...string) (concepts []string) {
	for _, bundle := range bundles {
		for _, s := range shapes {
			concepts = append(concepts, bundle+"/"+s.name)
		}
	}
	return concepts
}

type variant struct {
	concept  string
	release  int
	language string
}

var contents = sync.OnceValue(func() map[variant][]byte {
	all := map[variant][]byte{}
	for release := 1; release <= releases; release++ {
		for _, language := range languages {
			all[variant{greeting, release, language}] = fmt.Appendf(nil, "hello %d in %s", release, language)
		}
		for i, concept := range members(bundles...) {
			all[variant{concept, release, ""}] = shapes[i%len(shapes)].generate(concept, release)
		}
	}
	return all
})

func (s shape) generate(concept string, release int) []byte {
	label := fmt.Sprintf("%s %d ", concept, release)
	seed := concept
	if s.change == wholly {
		seed = label
	}
	data := make([]byte, s.size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(data)
	if s.compressible {
		data = fmt.Appendf(nil, "%x", data[:s.size/2])
	}
	if s.change != never {
		copy(data, label)
	}
	return data
}

func content(concept string, release int, language string) []byte {
	if concept != greeting {
		language = ""
	}
	return contents()[variant{concept, release, language}]
}

// worlds is a set of pairs of a release and a language.
type worlds uint32

const anyWorld = ^worlds(0)

func world(release int, language string) worlds {
	return 1 << (release*len(languages) + slices.Index(languages, language))
}

func inLanguage(language string) (set worlds) {
	for release := 1; release <= releases; release++ {
		set |= world(release, language)
	}
	return set
}

// worldsOf returns those in which a concept has that content.
func worldsOf(concept string, data []byte) (set worlds) {
	for release := 1; release <= releases; release++ {
		for _, language := range languages {
			if bytes.Equal(data, content(concept, release, language)) {
				set |= world(release, language)
			}
		}
	}
	return set
}
