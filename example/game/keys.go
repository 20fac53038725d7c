package main

import (
	"log"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
)

// after returns the choice that follows one, round and round.
func after(one string, all []string) string { return all[(slices.Index(all, one)+1)%len(all)] }

// justPressed returns the keys that have just gone down, unless they are a shortcut of the
// browser or the system.
func justPressed() []ebiten.Key {
	if slices.ContainsFunc([]ebiten.Key{ebiten.KeyControl, ebiten.KeyAlt, ebiten.KeyMeta}, func(key ebiten.Key) bool {
		return ebiten.IsKeyPressed(key) || inpututil.IsKeyJustReleased(key)
	}) {
		return nil
	}
	return inpututil.AppendJustPressedKeys(nil)
}

// readKeys handles the keys that work on every screen, and taps on their controls.
func (g *game) readKeys() {
	keys := justPressed()
	for _, c := range g.controls() {
		if tapped(c.area) {
			keys = append(keys, c.key)
		}
	}
	for _, key := range keys {
		switch key {
		case ebiten.KeyL:
			g.choose(settings{Language: after(g.wantedLanguage(), languages)})
		case ebiten.KeyQ:
			g.choose(settings{Quality: after(g.wantedQuality(), qualities)})
		case ebiten.KeyN:
			g.loader.SetOffline(!g.loader.Stats().Offline)
			g.updates.checkNow()
		case ebiten.KeyU:
			g.updates.agree()
		case ebiten.KeyT:
			g.switchTheme()
		case ebiten.KeyO:
			g.overlay.Hidden = !g.overlay.Hidden
		case ebiten.Key1, ebiten.Key2, ebiten.Key3, ebiten.Key4:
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
		g.updates.checkNow()
	default:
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
