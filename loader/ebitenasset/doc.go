// Package ebitenasset has the decoders that an Ebitengine game needs, and a debug overlay.
//
//	hero := loader.Load(scope, "hero.png", ebitenasset.Image)
//
// [Image], [Sound], [Music], [Font] and [Shader] do their slow work on the loader's job
// pool. What must happen on the game's goroutine is spread over as many ticks as the
// budget asks for, so call [loader.Loader.Update] from the game's Update.
//
// A game links only the decoders that it uses.
//
// Formats are told by content, so a concept's name needs no extension. A value belongs
// to the scopes that loaded it: do not change it, and do not use it after the last of
// them has closed. The loader may be closed after ebiten.RunGame has returned.
package ebitenasset
