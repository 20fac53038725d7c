package media_test

import (
	"bytes"
	"image"
	"image/draw"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/testing/sample"
)

// Each file with restarts was made by jpegtran, which loses nothing, from the one that its name starts with.
var withRestarts = []string{"420-progressive-rows", "422-progressive-blocks", "420-separate-scans", "420-separate-dc"}

func jpegFile(t *testing.T, name string) []byte {
	file, err := os.ReadFile(filepath.Join("testdata", name+".jpg"))
	sample.Must(t, err)
	return file
}

func TestRestartMarkersChangeNoPixelOfAJPEG(t *testing.T) {
	pixels := func(name string) []byte {
		file, out := jpegFile(t, name), image.NewRGBA(image.Rect(0, 0, 53, 37))
		img, err := media.DecodeImage(bytes.NewReader(file), int64(len(file)), out.Rect.Size())
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		draw.Draw(out, out.Rect, img, image.Point{}, draw.Src)
		return out.Pix
	}
	for _, name := range withRestarts {
		if !bytes.Equal(pixels(name), pixels(name[:3])) {
			t.Errorf("%s has other pixels", name)
		}
	}
}

func TestAJPEGWithRestartsScales(t *testing.T) {
	if _, err := imaging.Scale(jpegFile(t, withRestarts[0]), []float64{0.5}, imaging.Smooth); err != nil {
		t.Error(err)
	}
}

func TestADamagedJPEGWithRestartsIsAnError(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, name := range withRestarts {
		file := jpegFile(t, name)
		if warning(".jpg", file[:len(file)-40]) == "" {
			t.Errorf("%s passes although it is cut short", name)
		}
		for range 200 { // none may panic
			damaged := bytes.Clone(file)
			damaged[200+dice.IntN(len(file)-200)] = byte(dice.Uint32())
			_, _ = media.DecodeImage(bytes.NewReader(damaged), int64(len(damaged)), image.Pt(53, 37))
		}
	}
}
