// Command bare is the smallest Ebitengine game. Sizes are measured against it.
package main

import (
	"log"

	"github.com/hajimehoshi/ebiten/v2"
)

type game struct{}

func (game) Update() error              { return nil }
func (game) Draw(*ebiten.Image)         {}
func (game) Layout(int, int) (int, int) { return 64, 64 }

func main() { log.Fatal(ebiten.RunGame(game{})) }
