//go:build !js

package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// launchVariable turns the test binary into one launch of a game.
const launchVariable = "SATCHEL_CAMPAIGN_LAUNCH"

// A launch is one run of a game that crashes as soon as it reads a bad configuration.
type launch struct {
	URL, Dir, Baked   string
	Version, Language string
	Confirms, Manual  bool

	Keeps, Rejects, Closes bool
}

// A sighting is what a launch has seen. Each file's text is its name, its release and its range.
type sighting struct {
	Config   string
	Level    []string
	LevelErr string
	Kept     bool
}

var levelConcepts = []string{"level/map", "level/text"}

var asText = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	return strings.TrimSpace(string(data)), err
})

func runLaunch(text string) (status int) {
	var g launch
	var seen sighting
	err := json.Unmarshal([]byte(text), &g)
	if err == nil {
		err = g.play(&seen)
	}
	if err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(seen)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (g launch) play(seen *sighting) error {
	ctx, c := context.Background(), configure(g.URL, built, g.Dir)
	c.Profile.ClientVersion, c.Profile.Language, c.RequireConfirmation, c.Attempts = g.Version, g.Language, g.Confirms, 1
	c.Logger = slog.Default()
	if g.Manual {
		c.Activation = loader.Manual
	}
	if g.Baked != "" {
		c.Baked = os.DirFS(g.Baked)
	}
	l, err := loader.Open(c)
	if err != nil {
		return err
	}
	config, _ := l.Bytes(ctx, "menu/config") // the test knows when it must be there
	if seen.Config = strings.TrimSpace(string(config)); strings.HasSuffix(seen.Config, "bad") {
		return nil // with no Close
	}
	if _, ok := l.Index(); !ok && seen.Config == "" {
		seen.LevelErr = "there is no index, for which handles would wait"
		return l.Close()
	}
	scope := l.NewScope()
	for range 2 { // as a player does who taps "try again"
		seen.Level, seen.LevelErr = nil, ""
		for _, concept := range levelConcepts {
			h := loader.Load(scope, concept, asText)
			if _, err := h.Wait(ctx); err != nil {
				seen.LevelErr = err.Error()
			}
		}
		scope.Retry()
	}
	for l.Update(0); seen.LevelErr == "" && !scope.Ready(); {
		l.Update(0)
	}
	for _, concept := range levelConcepts {
		text, _ := loader.Load(scope, concept, asText).Get()
		seen.Level = append(seen.Level, text)
	}
	if current, ok := l.Index(); ok && g.Rejects {
		_ = l.RejectIndex(ctx, current.ID) // there may be nothing to go back to
	} else if ok && g.Confirms {
		err = l.ConfirmIndex(ctx)
	}
	if g.Keeps {
		seen.Kept = l.Keep(loader.Bundles("level")).Wait(ctx) == nil
	}
	if !g.Closes {
		return err
	}
	if l.Refresh(ctx) == nil {
		if next, ok := l.PendingIndex(); ok {
			err = errors.Join(err, l.Activate(next.ID))
		}
	}
	return errors.Join(err, l.Close())
}

// A life is a game's years: its host, its releases, and one player's device.
type life struct {
	*round
	origin   *loadertest.Origin
	site     *destination.Folder
	siteDir  string
	releases int
	version  int // the newest that has a range
	down     bool
	game     launch

	kept, wentBack, askedTooEarly bool
}

func (f *life) publish(quality string) {
	f.releases++
	source, manifest := f.TempDir(), "core = ['menu']\n[[asset]]\nfiles = 'level/{language}/text'\n"
	f.must("write the manifest", os.WriteFile(filepath.Join(source, "satchel.toml"), []byte(manifest), 0o644))
	for _, name := range []string{"menu/config", "level/map", "level/en/text", "level/de/text"} {
		path, text := filepath.Join(source, name), fmt.Sprintf("%s %d v%d %s", name, f.releases, f.version, quality)
		f.must("write", errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, fmt.Appendf(nil, "%-20000s", text), 0o644)))
	}
	_, err := build.Run(f.ctx, build.Options{Source: source, Out: f.siteDir, Key: signingKey, MinClientVersion: fmt.Sprint(f.version)})
	f.must("build", err)
}

func (f *life) install() {
	f.game.Version, f.game.Baked, f.askedTooEarly = fmt.Sprint(f.version), "", false
	if f.IntN(2) == 0 {
		f.game.Baked = f.TempDir()
		p := profile("en")
		p.ClientVersion = f.game.Version
		_, err := bake.Run(f.ctx, bake.Options{Release: f.site, Out: f.game.Baked, Profile: p})
		f.must("bake", err)
	}
}

func (f *life) setDown(down bool) {
	if down && !f.down {
		f.origin.Down()
	} else if f.down && !down {
		f.origin.Up()
	}
	f.down = down
}

// launch runs some games at once, on one cache, and checks what each has seen.
func (f *life) launch(games ...launch) (last sighting) {
	commands, outputs, logs := make([]*exec.Cmd, len(games)), make([]strings.Builder, len(games)), make([]strings.Builder, len(games))
	for i, g := range games {
		text, _ := json.Marshal(g) // plain data
		commands[i] = exec.CommandContext(f.ctx, os.Args[0])
		commands[i].Env, commands[i].Stdout, commands[i].Stderr = append(os.Environ(), launchVariable+"="+string(text)), &outputs[i], &logs[i]
		f.must("launch", commands[i].Start())
		if g.Rejects {
			// Only the last index that was rejected stands in, so a second rejection needs the host.
			f.kept, f.wentBack = f.kept && !f.wentBack, true
		}
	}
	kept := f.kept
	for i, g := range games {
		last = sighting{}
		if err := errors.Join(commands[i].Wait(), json.Unmarshal([]byte(outputs[i].String()), &last)); err != nil {
			f.Fatalf("%+v: %v: %s", g, err, &logs[i])
		}
		f.Logf("%+v saw %+v\n%s", g, last, &logs[i])
		f.wentBack = f.wentBack || g.Confirms && strings.HasSuffix(last.Config, "bad")
		f.kept = f.kept || last.Kept && !f.wentBack
		f.check(g, last, kept)
	}
	return last
}

func (f *life) check(g launch, seen sighting, kept bool) {
	// Only the next refresh can tell a program of a range that has come since it last asked.
	f.askedTooEarly = f.askedTooEarly || !f.down && !f.hostHasRangeFor(g.Version)
	// An index that the game goes back to, or stays on, may have left the host.
	mustWork := !f.down && !f.wentBack && !g.Manual
	switch {
	case mustWork && (seen.Config == "" || seen.LevelErr != ""):
		f.Fatal("the game lacks content while the host answers")
	case kept && seen.LevelErr != "" && f.down:
		f.Fatal("kept content cannot be read offline")
	case !f.down && !f.wentBack && seen.Config != "" && !f.askedTooEarly && !strings.Contains(seen.Config, " v"+g.Version+" "):
		f.Fatal("the program runs on content from before its range")
	case seen.Level != nil && seen.LevelErr == "" && !f.down && !f.wentBack && strings.Fields(seen.Level[0])[1] != strings.Fields(seen.Level[1])[1]:
		f.Fatal("a scope mixes two releases")
	}
}

func (f *life) hostHasRangeFor(version string) bool {
	head, err := destination.ReadHead(f.ctx, f.site, "live")
	f.must("read the head", err)
	for _, r := range head.Indexes {
		if r.MinVersion == version {
			return true
		}
	}
	return false
}

func (f *life) step() {
	switch n := f.IntN(14); n {
	case 0, 1, 2:
		f.Log("publish")
		f.publish(pick(f.round, "good", "good", "bad"))
	case 3:
		f.Log("a new version")
		f.version++
		f.publish("good")
		f.install()
	case 4:
		f.Log("roll back")
		// There may be no earlier release.
		_, _ = publish.Rollback(f.ctx, 0, publish.Options{To: f.site, Channel: "live", Signers: destination.Signers{signingKey}})
	case 5:
		f.Log("prune")
		_, _, err := publish.Prune(f.ctx, f.site, publish.PruneOptions{Keep: 1, Confirm: func(*publish.Garbage) bool { return true }})
		f.must("prune", err)
	case 6:
		f.Log("the host is down: ", !f.down)
		f.setDown(!f.down)
	default:
		games := make([]launch, pick(f.round, 1, 1, 3))
		for i := range games {
			games[i] = f.game
			games[i].Language, games[i].Keeps = pick(f.round, "en", "de"), f.IntN(4) == 0
			games[i].Rejects, games[i].Closes = f.IntN(20) == 0, f.IntN(3) > 0
		}
		f.launch(games...)
	}
}

// The model: whatever has been published, pruned, crashed on or rejected, a player has content
// that works, and gets a fix within two launches.
func TestAPlayerAlwaysGetsAReleaseThatWorks(t *testing.T) {
	t.Parallel()
	trial := func(r *round) {
		f := &life{round: r, origin: loadertest.NewOrigin(), siteDir: r.TempDir(), version: 1}
		r.Cleanup(f.origin.Close)
		f.site = destination.NewFolder(f.siteDir)
		f.origin.ServeFS(os.DirFS(f.siteDir))
		f.game = launch{URL: f.origin.URL(indexPath), Dir: r.TempDir(), Language: "en", Confirms: r.IntN(2) == 0, Manual: r.IntN(4) == 0, Closes: true}
		f.publish("good")
		f.install()
		for range 25 {
			f.step()
		}
		f.setDown(false)
		f.publish("good")
		f.launch(f.game)
		if seen, want := f.launch(f.game), fmt.Sprintf("menu/config %d v%d good", f.releases, f.version); seen.Config != want {
			r.Fatalf("the second launch after the fix has read %q", seen.Config)
		}
	}
	for n := range rounds(3) {
		if !play(t, n, trial) {
			break
		}
	}
}
