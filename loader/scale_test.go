package loader_test

import (
	"image/png"
	"testing"

	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// fullWidth works an image's full width out from its scale.
var fullWidth = loader.NewDecoder(loader.Phases[float64, float64]{Decode: func(src *loader.Source) (float64, error) {
	config, err := png.DecodeConfig(src)
	return float64(config.Width) / src.Scale(), err
}})

func wantScale(w *world, l *loader.Loader, concept string, scale, width float64) {
	w.Helper()
	f, err := l.Open(w.ctx, concept)
	w.must(err)
	defer f.Close()
	equal(w, "the scale of the file "+concept, f.Scale(), scale)
	h := loader.Load(l.NewScope(), concept, fullWidth)
	gameloop.Until(w, l, concept, func() bool { return h.State() != loader.Pending })
	got, _ := h.Get()
	equal(w, "the scale of the handle "+concept, h.Scale(), scale)
	equal(w, "the full width of "+concept, got, width)
}

func TestAGameLearnsTheScaleOfWhatItGot(t *testing.T) {
	w := newWorld(t)
	w.publish(files{
		"satchel.toml": []byte("core = 'sky.png'\nasset = [{ files = '*@{quality}.png' }]\ngenerate = [{ files = 'sky.png', scale = { low = 0.25, medium = 0.5 } }]"),
		"sky.png":      []byte(sample.PNG(32, 32)),
		"map@high.png": []byte(sample.PNG(20, 20)), "map@low.png": []byte(sample.PNG(4, 4)), "icon.png": []byte(sample.PNG(4, 4)),
	})
	w.config.Profile.Quality = "low"
	l := w.open()
	wantScale(w, l, "sky.png", 0.25, 32)
	wantScale(w, l, "map.png", 0.2, 20)
	wantScale(w, l, "icon.png", 1, 4) // the same bytes
	equal(t, "the scale of no value", loader.Handle[int]{}.Scale(), 1)

	w.config.Profile.Quality = "medium"
	w.config.Baked, w.config.CacheDir = w.bake(false), t.TempDir()
	w.config.Profile.Quality = "high"
	w.Close()
	wantScale(w, w.start(), "sky.png", 0.5, 32) // a stand-in
}
