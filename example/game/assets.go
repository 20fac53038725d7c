package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

// The game's own formats. Values are shared per decoder, so each is made once.
var (
	phrasesDecoder = loader.DecodeFunc(decodeJSON[map[string]string])
	themeDecoder   = loader.DecodeFunc(decodeJSON[theme])
	routeDecoder   = loader.DecodeFunc(decodeJSON[route])
)

// decodeJSON also takes the byte order marks and UTF-16 that some editors save.
func decodeJSON[T any](r io.Reader) (value T, err error) {
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	err = json.NewDecoder(r).Decode(&value)
	return value, err
}

type picture = loader.Handle[*ebiten.Image]

// current returns what a handle holds in this tick. The game keeps handles and not their
// values, so a new language, quality or release shows without any more code.
func current[T any](h loader.Handle[T]) T {
	value, _ := h.Get()
	return value
}

// uiAssets are the core assets, which the game holds for as long as it runs.
type uiAssets struct {
	scope           *loader.Scope
	scenery         scenery
	font            loader.Handle[*text.GoTextFaceSource]
	phrases         loader.Handle[map[string]string]
	halo            loader.Handle[*ebiten.Shader]
	balloon, letter picture
}

func loadUI(l *loader.Loader) *uiAssets {
	s := l.NewScope(loader.Follow, loader.ShowInterim)
	return &uiAssets{
		scope:   s,
		scenery: loadScenery(s, "menu"),
		font:    loader.Load(s, "ui/font.ttf", ebitenasset.Font, loader.Urgent),
		phrases: loader.Load(s, "text/game.json", phrasesDecoder, loader.Urgent),
		halo:    loader.Load(s, "ui/halo.kage", ebitenasset.Shader, loader.Urgent),
		balloon: loader.Load(s, "ui/balloon.png", ebitenasset.Image, loader.Urgent),
		letter:  loader.Load(s, "ui/letter.png", ebitenasset.Image, loader.Urgent),
	}
}

// levelAssets are one level's. Closing the scope releases them all.
type levelAssets struct {
	number         int
	scope          *loader.Scope
	scenery        scenery
	route          loader.Handle[route]
	storm          picture
	music          loader.Handle[*ebitenasset.Track]
	chime, thunder loader.Handle[*ebitenasset.Clip]
}

// levelName is the name of a level's bundle, of its folder of concepts, and of its title.
func levelName(number int) string { return fmt.Sprint("level", number) }

func loadLevel(l *loader.Loader, number int) *levelAssets {
	s, folder := l.NewScope(loader.Follow, loader.ShowInterim), levelName(number)
	return &levelAssets{
		number:  number,
		scope:   s,
		scenery: loadScenery(s, folder),
		route:   loader.Load(s, folder+"/route.json", routeDecoder),
		music:   loader.Load(s, folder+"/music.wav", ebitenasset.Music, loader.Stream), // a long tune starts before it has all arrived
		storm:   loader.Load(s, "play/storm.png", ebitenasset.Image),
		chime:   loader.Load(s, "play/chime.wav", ebitenasset.Sound),
		thunder: loader.Load(s, "play/thunder.wav", ebitenasset.Sound),
	}
}
