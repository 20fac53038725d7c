package main

import (
	"cmp"
	"errors"
	"image"
	"image/color"
	"strings"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

// The bar along the bottom of the screen shows the keys and the settings.
const barTop, barMiddle, barTextSize = screenHeight - 34, screenHeight - 17, 12

// A control is one entry of the bar. A tap on it does what its key does.
type control struct {
	key     ebiten.Key
	keyName string
	name    string
	state   string
	color   color.NRGBA // of the state
	area    image.Rectangle
}

// controls returns the bar's entries, laid out.
func (g *game) controls() []control {
	ui := g.ui
	all := []control{
		switching(ebiten.KeyL, ui.say("language"), ui.say(g.shownLanguage()), ui.say(g.wantedLanguage())),
		switching(ebiten.KeyQ, ui.say("quality"), ui.say(g.shownQuality()), ui.say(g.settings.Quality)),
		{key: ebiten.KeyN, keyName: "N", name: ui.say("network"), state: ui.say(g.network()), color: cream},
	}
	if g.network() != "on" {
		all[2].color = coral
	}
	if shown := g.scenery().theme().Name; g.publish != nil {
		all = append(all, switching(ebiten.KeyT, ui.say("theme"), ui.say(shown), ui.say(cmp.Or(g.wantTheme, shown))))
	}
	all = append(all,
		control{key: ebiten.KeyO, keyName: "O", name: ui.say("overlay")},
		control{key: ebiten.KeyEscape, keyName: "Esc", name: ui.say("menu")})
	x := 7
	for i, c := range all {
		width := int(keyCapWidth(c.keyName)+ui.measure(c.name+" "+c.state, barTextSize)) + 24
		all[i].area = image.Rect(x, barTop, x+width, screenHeight)
		x += width
	}
	return all
}

// switching returns the control of a setting. A switch takes as long as its downloads, and
// with no network it never happens. So the control says what is on the screen, and after
// an arrow what the player has asked for.
func switching(key ebiten.Key, name, shown, wanted string) control {
	c := control{key: key, keyName: key.String(), name: name, state: shown, color: cream}
	if wanted != shown {
		c.state, c.color = shown+" → "+wanted, gold
	}
	return c
}

func (g *game) drawControls(dst *ebiten.Image) {
	fillRect(dst, 0, barTop, screenWidth, screenHeight-barTop, shade)
	for _, c := range g.controls() {
		x := float64(c.area.Min.X + 9)
		x += g.ui.drawKeyCap(dst, c.keyName, x, barMiddle) + 6
		x += g.ui.write(dst, c.name+" ", x, barMiddle, style{size: barTextSize, color: dim})
		g.ui.write(dst, c.state, x, barMiddle, style{size: barTextSize, color: c.color})
	}
}

// shownLanguage asks the phrases, since the profile says only what is wanted.
func (g *game) shownLanguage() string { return g.ui.say("language-code") }

// wantedLanguage returns which of the languages fits a locale such as de-AT.
func (g *game) wantedLanguage() string {
	locale := g.loader.Profile().Language
	for _, language := range languages {
		if locale == language || strings.HasPrefix(locale, language+"-") || strings.HasPrefix(locale, language+"_") {
			return language
		}
	}
	return languages[0]
}

// shownQuality looks at the sky, which fills the screen only in high quality.
func (g *game) shownQuality() string {
	if current(g.scenery().sky).Bounds().Dx() < screenWidth {
		return "low"
	}
	return "high"
}

// network returns the phrase for the network's state. Stats.Offline is only the player's
// switch: a host that cannot be reached shows in the errors of what needs it.
func (g *game) network() string {
	switch {
	case g.loader.Stats().Offline:
		return "off"
	case errors.Is(errors.Join(g.ui.scope.Err(), g.level.scope.Err(), g.downloads.err()), loader.ErrOffline):
		return "unreachable"
	}
	return "on"
}
