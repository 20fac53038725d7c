package main

import "image"

// The world has one size. A screen that is upright shows a part of it, with the bar below,
// since all of it would make the text too small to read.
const worldWidth, worldHeight = 960, 540

// A layout is the size of the screen, from which the place of everything on it follows.
type layout struct{ width, height int }

var wide, upright = layout{worldWidth, worldHeight}, layout{420, 750}

func (g *game) Layout(outsideWidth, outsideHeight int) (width, height int) {
	if g.layout = wide; outsideHeight > outsideWidth {
		g.layout = upright
	}
	g.overlay.Position = image.Pt(g.width-256-16, 64)
	return g.width, g.height
}

func (l layout) middle() float64 { return float64(l.width) / 2 }

// barTop returns where a bar of some height starts: below the world, if there is room.
func (l layout) barTop(height int) int { return min(l.height-height, worldHeight) }

// button returns where a screen's one button is. Enter, Space, a click or a tap presses it.
func (l layout) button() image.Rectangle {
	return image.Rect(l.width/2-130, 250, l.width/2+130, 306)
}

// card returns where the menu shows a level, counted from 0.
func (l layout) card(i int) image.Rectangle {
	const width, height, gap = 196, 82, 10
	columns := min(l.width/(width+gap), levelCount)
	left, top := (l.width-columns*(width+gap)+gap)/2, 382
	if l == upright {
		top = 350
	}
	return image.Rect(0, 0, width, height).Add(image.Pt(left+i%columns*(width+gap), top+i/columns*(height+gap)))
}
