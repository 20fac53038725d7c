package origin

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/image/font/gofont/gobold"

	"github.com/satchel/satchel/example/game/origin/art"
)

// written holds the part of the source folder that is typed rather than generated.
//
//go:embed written
var written embed.FS

// A Theme is a look of the game.
type Theme string

// The themes.
const (
	Summer Theme = "summer"
	Winter Theme = "winter"
)

// WriteSource writes the game's assets and their satchel.toml into an empty or new
// folder, for satchel build or satchel dev.
func WriteSource(dir string, theme Theme) error {
	typed, err := fs.Sub(written, "written")
	if err != nil {
		return err
	}
	w := &sourceWriter{dir: dir, err: os.CopyFS(dir, typed)}
	w.file("ui/font.ttf", gobold.TTF)
	w.picture("ui/balloon.png", art.Balloon())
	w.picture("ui/letter.png", art.Letter())
	w.picture("play/storm.png", art.Storm())
	w.file("play/chime.wav", art.Chime())
	w.file("play/thunder.wav", art.Thunder())
	w.file("theme.json", fmt.Appendf(nil, "{\"name\": %q, \"snow\": %t}\n", theme, theme == Winter))
	w.landscape("menu", art.Dusk, theme)
	keys := [][]int{{0}, {3}, {-4, 1, -2, 3}, {5}} // the third tune is long enough to stream
	for i, l := range []art.Landscape{art.Meadow, art.Canyon, art.Peaks, art.Dunes} {
		folder := fmt.Sprint("level", i+1)
		w.landscape(folder, l, theme)
		w.file(folder+"/music.wav", art.Tune(keys[i]...))
		w.route(folder+"/route.json", i+1)
	}
	return w.err
}

// A sourceWriter does nothing more after its first error.
type sourceWriter struct {
	dir string
	err error
}

func (w *sourceWriter) file(name string, data []byte) {
	path := filepath.Join(w.dir, filepath.FromSlash(name))
	if w.err == nil {
		w.err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if w.err == nil {
		w.err = os.WriteFile(path, data, 0o644)
	}
}

func (w *sourceWriter) picture(name string, img image.Image) {
	var file bytes.Buffer
	if w.err == nil {
		w.err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, img)
	}
	w.file(name, file.Bytes())
}

func (w *sourceWriter) landscape(folder string, l art.Landscape, theme Theme) {
	if theme == Winter {
		l = l.InWinter()
	}
	w.picture(folder+"/sky.png", l.Sky())
	w.picture(folder+"/far.png", l.Far())
	w.picture(folder+"/mid.png", l.Mid())
	w.picture(folder+"/near.png", l.Near())
}

// route lays out a level: a winding trail of letters, with storms beside it.
func (w *sourceWriter) route(name string, level int) {
	type spot struct {
		X int `json:"x"`
		Y int `json:"y"`
	}
	route := struct {
		Speed   int    `json:"speed"`
		Length  int    `json:"length"`
		Letters []spot `json:"letters"`
		Storms  []spot `json:"storms"`
	}{Speed: 150 + 40*level, Length: 3200 + 900*level}
	random := rand.New(rand.NewPCG(1, uint64(level)))
	for i, x := 0, 620; x < route.Length; i, x = i+1, x+150 {
		y := 240 + int(float64(80+15*level)*math.Sin(float64(x-620)/310))
		if i%6 != 5 {
			route.Letters = append(route.Letters, spot{x, y})
		}
		if i%max(6-level, 3) == 2 {
			gap := 155 + random.IntN(30)
			if y > 240 {
				gap = -gap
			}
			route.Storms = append(route.Storms, spot{x, y + gap})
		}
	}
	var data []byte
	if w.err == nil {
		data, w.err = json.MarshalIndent(route, "", "  ")
	}
	w.file(name, append(data, '\n'))
}
