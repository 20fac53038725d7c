package main

import (
	"encoding/json"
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

// applySettings is all it takes: the scopes follow, and swap once the new variants are ready.
func (g *game) applySettings() {
	if err := g.loader.SetProfile(g.settings.profile()); err != nil {
		log.Print(err)
	}
	g.downloads.restart()
	data, _ := json.Marshal(g.settings) // two strings cannot fail
	if err := writeSettings(data); err != nil {
		log.Printf("saving the settings: %v", err)
	}
}
