// Command game is Sky Post, a small game that shows Satchel at work.
//
//	go run ./example/game
//
// The menu is baked into the binary, and the levels arrive while it shows. To see how a
// game uses the loader, read this file, then assets.go, downloads.go and updates.go. Package
// origin stands in for the build machine and the CDN, and is no part of the game.
package main

import (
	"context"
	"embed"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

//go:generate go run ./origin/rebake

//go:embed baked
var baked embed.FS

const (
	levelCount = 4 // the last is locked

	// tickSeconds is the game time that one Update stands for.
	tickSeconds = 1.0 / ebiten.DefaultTPS

	// loadBudget is the part of each tick that the loader may have.
	loadBudget = 2 * time.Millisecond
)

// loaderConfig returns what is the same on every platform.
func loaderConfig(indexURL, cacheDir string, s settings) loader.Config {
	return loader.Config{
		IndexURL:     indexURL,
		CacheDir:     cacheDir,
		Baked:        baked,
		Profile:      s.profile(),
		Activation:   loader.Ask,
		MemoryBudget: 32 << 20, // so that going back to the last level decodes nothing
	}
}

// options are what the game starts with.
type options struct {
	mute         bool
	showProblems bool // of builds and loads, for whoever edits the assets

	// publish, if not nil, has the origin publish the theme of that name.
	publish func(theme string) error
}

// A screen is what the player is looking at: the menu, a wait, or a flight.
type screen interface {
	update(g *game)
	draw(g *game, dst *ebiten.Image)
	state(g *game) string // for the log
}

type game struct {
	options
	layout
	ctx    context.Context // the game quits when it ends
	loader *loader.Loader

	ui        *uiAssets
	level     *levelAssets // the one being played, or the one that Play would start
	downloads []*download  // one for each level
	updates   updates
	speaker   *speaker
	snow      snow
	overlay   *ebitenasset.Overlay

	screen    screen
	seconds   float64
	wantTheme string        // what was last published, until it shows
	published chan error    // nil unless a theme is being published
	announced announcements // for the log
}

func newGame(ctx context.Context, l *loader.Loader, o options) *game {
	g := &game{
		options: o, layout: wide, ctx: ctx, loader: l,
		ui:        loadUI(l),
		updates:   updates{loader: l, jobs: l.NewScope()},
		speaker:   newSpeaker(o.mute),
		overlay:   ebitenasset.NewOverlay(l),
		announced: announcements{},
	}
	g.overlay.Hidden = true
	for i := range levelCount {
		g.downloads = append(g.downloads, &download{number: i + 1})
	}
	go keepLevels(ctx, l, g.downloads[:levelCount-1])
	g.downloads[levelCount-1].locked.Store(true)
	g.unlock(loadSettings().Key)
	g.showMenu()
	return g
}

// run opens the window, and returns when it has closed.
func (g *game) run() error {
	ebiten.SetWindowTitle("Sky Post")
	ebiten.SetWindowSize(worldWidth, worldHeight)
	ebiten.SetWindowResizingMode(ebiten.WindowResizingModeEnabled)
	return ebiten.RunGame(g)
}

func (g *game) Update() error {
	if g.ctx.Err() != nil {
		return ebiten.Termination
	}
	g.loader.Update(loadBudget)
	g.updates.update(g.readyLevels())
	if !g.ui.scope.Ready() {
		return nil
	}
	g.seconds += tickSeconds
	g.readKeys()
	g.screen.update(g)
	g.snow.update(g.loader, g.scenery().theme().Snow)
	g.announce()
	return nil
}

func (g *game) Draw(dst *ebiten.Image) {
	dst.Fill(night)
	if g.ui.scope.Ready() {
		g.screen.draw(g, dst)
		g.drawControls(dst)
	} else {
		g.drawStart(dst)
	}
	g.drawProblems(dst)
	g.overlay.Draw(dst)
}

func (g *game) showMenu() {
	g.prepareLevel(1)
	g.screen = menu{}
}

// startLevel plays a level, as soon as it is there. For a locked one, it buys it instead.
func (g *game) startLevel(number int) {
	if number > g.lastLevel() {
		g.buy()
		return
	}
	g.prepareLevel(number)
	g.screen = &wait{}
}

// prepareLevel starts to load a level, and gives up the one before.
func (g *game) prepareLevel(number int) {
	g.speaker.stopMusic()
	old := g.level
	if old != nil && old.number == number {
		return
	}
	g.level = loadLevel(g.loader, number)
	if old != nil {
		old.scope.Close()
	}
}

// scenery returns the landscape that is on the screen.
func (g *game) scenery() *scenery {
	if _, flying := g.screen.(*flight); flying {
		return &g.level.scenery
	}
	return &g.ui.scenery
}
