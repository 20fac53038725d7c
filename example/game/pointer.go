package main

import (
	"image"
	"slices"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/inpututil"
)

// tapped reports whether a finger or the mouse has just gone down in an area.
func tapped(area image.Rectangle) bool {
	if inpututil.IsMouseButtonJustPressed(ebiten.MouseButtonLeft) && image.Pt(ebiten.CursorPosition()).In(area) {
		return true
	}
	return slices.ContainsFunc(inpututil.AppendJustPressedTouchIDs(nil), func(id ebiten.TouchID) bool {
		return image.Pt(ebiten.TouchPosition(id)).In(area)
	})
}

// held returns where a finger, or the mouse's button, is down.
func held() (at image.Point, down bool) {
	if touches := ebiten.AppendTouchIDs(nil); len(touches) > 0 {
		return image.Pt(ebiten.TouchPosition(slices.Min(touches))), true
	}
	return image.Pt(ebiten.CursorPosition()), ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft)
}

// confirmed reports whether the screen's one button has just been pressed.
func (g *game) confirmed() bool {
	keys := justPressed()
	return tapped(g.button()) || slices.Contains(keys, ebiten.KeyEnter) || slices.Contains(keys, ebiten.KeySpace)
}
