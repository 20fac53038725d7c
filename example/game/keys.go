package main

import (
	"log"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
)

// after returns the choice that follows one, round and round.
func after(one string, all []string) string { return all[(slices.Index(all, one)+1)%len(all)] }

// readKeys handles the keys that work on every screen, and taps on their controls.
func (g *game) readKeys() {
	keys := inpututil.AppendJustPressedKeys(nil)
	for _, c := range g.controls() {
		if tapped(c.area) {
			keys = append(keys, c.key)
		}
	}
	for _, key := range keys {
		switch key {
		case ebiten.KeyL:
			g.settings.Language = after(g.wantedLanguage(), languages)
			g.applySettings()
		case ebiten.KeyQ:
			g.settings.Quality = after(g.settings.Quality, qualities)
			g.applySettings()
		case ebiten.KeyN:
			g.switchNetwork()
		case ebiten.KeyT:
			g.switchTheme()
		case ebiten.KeyO:
			g.overlay.Hidden = !g.overlay.Hidden
		case ebiten.Key1, ebiten.Key2, ebiten.Key3:
			g.startLevel(int(key-ebiten.Key1) + 1)
		case ebiten.KeyEscape:
			g.showMenu()
		}
	}
	select {
	case err := <-g.published:
		g.published = nil
		if err != nil {
			g.wantTheme = ""
			log.Printf("publishing: %v", err)
		}
		g.refresh()
	default:
	}
}

func (g *game) switchNetwork() {
	offline := !g.loader.Stats().Offline
	g.loader.SetOffline(offline)
	if !offline {
		g.downloads.restart()
		g.refresh()
	}
}

// switchTheme plays the studio's part: it publishes a release. The game's part is only to notice.
func (g *game) switchTheme() {
	if g.publish == nil || g.published != nil {
		return
	}
	name, done := after(g.scenery().theme().Name, []string{"summer", "winter"}), make(chan error, 1)
	g.wantTheme, g.published = name, done
	go func() { done <- g.publish(name) }()
}

// refresh looks for a new release now, rather than within the minute.
func (g *game) refresh() {
	go func() { _ = g.loader.Refresh(g.ctx) }() // after a failure the last good index stays
}
