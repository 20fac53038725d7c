package main

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/hajimehoshi/ebiten/v2"
)

// The bar along the bottom of the screen shows the keys and the settings.
const barRowHeight, barTextSize = 34, 13

// A control is one entry of the bar. A tap on it does what its key does.
type control struct {
	key     ebiten.Key
	keyName string
	name    string
	state   string
	color   color.NRGBA // of the state
	area    image.Rectangle
}

// controls returns the bar's entries, laid out in as many rows as they need.
func (g *game) controls() []control {
	ui := g.ui
	all := []control{
		switching(ebiten.KeyL, ui.say("language"), ui.say(g.shownLanguage()), ui.say(g.wantedLanguage())),
		switching(ebiten.KeyQ, ui.say("quality"), ui.say(g.shownQuality()), ui.say(g.wantedQuality())),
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
	if u := g.updates; u.download != nil || u.offer != nil {
		all = append(all, control{key: ebiten.KeyU, keyName: "U", name: ui.say("update"), state: u.question(ui), color: gold})
	}
	x, y := 0, 0
	for i, c := range all {
		width := int(keyCapWidth(c.keyName)+ui.measure(c.name+" "+c.state, barTextSize)) + 24
		if x+width > g.width {
			x, y = 0, y+barRowHeight
		}
		all[i].area = image.Rect(x, y, x+width, y+barRowHeight)
		x += width
	}
	for i := range all {
		all[i].area = all[i].area.Add(image.Pt(0, g.barTop(y+barRowHeight)))
	}
	return all
}

// question returns what the bar says of an update that is offered or on its way.
func (u updates) question(ui *uiAssets) string {
	if u.download != nil {
		return fmt.Sprintf("%.0f%%", 100*u.download.Progress().Fraction())
	}
	return ui.sayNumber("download", int(u.offer.Bytes+999)/1000)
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
	all := g.controls()
	fillRect(dst, 0, float64(all[0].area.Min.Y), float64(g.width), float64(g.height), shade)
	for _, c := range all {
		x, y := float64(c.area.Min.X+12), float64(c.area.Min.Y+barRowHeight/2)
		x += g.ui.drawKeyCap(dst, c.keyName, x, y) + 6
		x += g.ui.write(dst, c.name+" ", x, y, style{size: barTextSize, color: dim})
		g.ui.write(dst, c.state, x, y, style{size: barTextSize, color: c.color})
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

func (g *game) wantedQuality() string {
	if strings.EqualFold(g.loader.Profile().Quality, "low") {
		return "low"
	}
	return "high"
}

// shownQuality asks several pictures, since one that a mod has replaced has no quality.
func (g *game) shownQuality() string {
	if s := g.scenery(); min(s.sky.Scale(), s.far.Scale(), s.mid.Scale(), s.near.Scale()) < 1 {
		return "low"
	}
	return "high"
}

// network returns the phrase for the network's state. Stats.Offline is only the player's switch.
func (g *game) network() string {
	switch {
	case g.loader.Stats().Offline:
		return "off"
	case g.updates.err != nil:
		return "unreachable"
	}
	return "on"
}
