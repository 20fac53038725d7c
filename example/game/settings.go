package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"log"
	"slices"

	"github.com/satchel/satchel/loader"
)

// The first of each is what is baked, and shows until the player's own has arrived.
var (
	languages = []string{"en", "de", "fr"}
	qualities = []string{"high", "low"}
)

// settings are the player's choices. They are the game's to store: the loader's cache is
// no place for them, since players and systems delete caches.
type settings struct {
	Language string `json:"language,omitempty"` // empty until chosen, which means the system's
	Quality  string `json:"quality"`
	Key      string `json:"key,omitempty"` // of the locked level
}

// loadSettings gives the default for whatever is missing or makes no sense.
func loadSettings() settings {
	var s settings
	_ = json.Unmarshal(readSettings(), &s) // there are none at the first start
	if !slices.Contains(languages, s.Language) {
		s.Language = ""
	}
	if !slices.Contains(qualities, s.Quality) {
		s.Quality = qualities[0]
	}
	return s
}

func (s settings) profile() loader.Profile {
	return loader.Profile{Language: s.Language, Quality: s.Quality}
}

// choose makes one choice, and is all that it takes: the scopes follow, and swap once the new
// variants are ready. The game keeps no copy of the settings, since the console may change the
// profile, and another window or tab what is stored.
func (g *game) choose(choice settings) {
	p := g.loader.Profile()
	p.Language, p.Quality = cmp.Or(choice.Language, p.Language), cmp.Or(choice.Quality, p.Quality)
	if err := errors.Join(g.loader.SetProfile(p), saveChoice(choice)); err != nil {
		log.Printf("changing the settings: %v", err)
	}
}

// saveChoice stores the fields that are set, and leaves the others as they are stored.
func saveChoice(choice settings) error {
	s := loadSettings()
	s.Language, s.Quality, s.Key = cmp.Or(choice.Language, s.Language), cmp.Or(choice.Quality, s.Quality), cmp.Or(choice.Key, s.Key)
	data, _ := json.Marshal(s) // strings cannot fail
	return writeSettings(data)
}
