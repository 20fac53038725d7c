package main

import (
	"log"
	"strings"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/basicfont"
)

// announcements holds the last state that was logged for each topic.
type announcements map[string]string

func (a announcements) note(topic, state string) {
	if a[topic] != state {
		a[topic] = state
		log.Print(topic, " ", state)
	}
}

// announce logs each change of what is on the screen.
func (g *game) announce() {
	for _, c := range g.controls() {
		if c.state != "" {
			g.announced.note(c.keyName+":", c.state)
		}
	}
	if state := g.screen.state(g); state != "" && state != g.announced["screen"] {
		g.announced["screen"] = state
		log.Print(state)
	}
	if problems := strings.Join(g.problems(), "; "); problems != "" {
		g.announced.note("problems:", problems)
	} else if g.announced["problems:"] != "" {
		g.announced.note("problems:", "none")
	}
}

// problems returns what someone who edits the assets needs to know. A player sees them
// only if there is nothing else to show.
func (g *game) problems() []string {
	if !g.showProblems && g.ui.scope.Ready() {
		return nil
	}
	var all []string
	if info, ok := g.loader.Index(); ok {
		all = append(all, info.Problems...)
	}
	for _, err := range []error{g.ui.scope.Err(), g.level.scope.Err()} {
		if err != nil && (len(all) == 0 || all[len(all)-1] != err.Error()) {
			all = append(all, err.Error())
		}
	}
	return all
}

// plainFont is part of the code, as the game's own font may be the problem.
var plainFont = text.NewGoXFace(basicfont.Face7x13)

func (g *game) drawProblems(dst *ebiten.Image) {
	const letterWidth, maxLines, lineHeight = 7, 12, 16
	lines := wrap(strings.Join(g.problems(), "\n"), (g.width-32)/letterWidth, maxLines)
	if len(lines) > 0 {
		fillRect(dst, 0, 0, float64(g.width), float64(lineHeight*len(lines)+16), alarm)
		var op text.DrawOptions
		op.LineSpacing = lineHeight
		op.GeoM.Translate(16, 9)
		text.Draw(dst, strings.Join(lines, "\n"), plainFont, &op)
	}
}

// wrap breaks a message into lines, between words where it can.
func wrap(message string, columns, maxLines int) (lines []string) {
	for paragraph := range strings.Lines(message) {
		for rest := []rune(strings.TrimSpace(paragraph)); len(rest) > 0 && len(lines) < maxLines; {
			n := min(len(rest), columns)
			for end := n; n < len(rest) && end > 0; end-- {
				if rest[end] == ' ' {
					n = end
					break
				}
			}
			lines, rest = append(lines, string(rest[:n])), []rune(strings.TrimSpace(string(rest[n:])))
		}
	}
	return lines
}
