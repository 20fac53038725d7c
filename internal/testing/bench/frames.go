package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/loader"
)

const (
	frame     = time.Second / 60
	frameWork = 3 * time.Millisecond
	images    = 40
)

// writeImages writes PNGs that differ only after their end, and returns one.
func writeImages(dir string) []byte {
	const side = 2048
	img, grain := image.NewNRGBA(image.Rect(0, 0, side, side)), rand.New(random(4))
	for i := range img.Pix {
		x, y := i/4%side, i/4/side
		img.Pix[i] = byte(x/(8+i%4) + y/(11-i%4) + grain.IntN(4))
	}
	var file bytes.Buffer
	check(png.Encode(&file, img))
	for i := range images {
		writeFile(filepath.Join(dir, fmt.Sprint(i)), fmt.Append(file.Bytes(), i))
	}
	return file.Bytes()
}

// A play is the outcome of a game loop.
type play struct {
	frames, missed int
	worst, total   time.Duration
}

// loop runs at 60 Hz until tick reports that it is done. A frame is missed if its work has
// not ended when the next is due.
func loop(tick func() (done bool, err error)) (p play, err error) {
	runtime.LockOSThread() // as an engine does
	defer runtime.UnlockOSThread()
	start := time.Now()
	for done := false; !done && err == nil; {
		due := start.Add(time.Duration(p.frames) * frame)
		time.Sleep(time.Until(due))
		done, err = tick()
		for begun := time.Now(); time.Since(begun) < frameWork; { //nolint:revive // the game's own work
		}
		took := time.Since(due)
		late := int(took / frame)
		p.frames, p.missed, p.worst = p.frames+1+late, p.missed+late, max(p.worst, took)
	}
	p.total = time.Since(start)
	return p, err
}

// A style is a way to load the images. It returns the game's tick.
type style struct {
	name  string
	start func(*lab, *loader.Loader) func() (bool, error)
}

var decodePNG = loader.DecodeFunc(png.Decode)

func (l *lab) loadImage(ld *loader.Loader, i int) (image.Image, error) {
	data, err := ld.Bytes(l.ctx, fmt.Sprint(i))
	if err != nil {
		return nil, err
	}
	return png.Decode(bytes.NewReader(data))
}

var styles = []style{
	{"satchel", func(_ *lab, ld *loader.Loader) func() (bool, error) {
		scope := ld.NewScope()
		return func() (bool, error) {
			for i := range images {
				loader.Load(scope, fmt.Sprint(i), decodePNG)
			}
			ld.Update(2 * time.Millisecond)
			return scope.Ready(), scope.Err()
		}
	}},
	{"idle loop", func(*lab, *loader.Loader) func() (bool, error) {
		start := time.Now()
		return func() (bool, error) { return time.Since(start) > 4*time.Second, nil }
	}},
	{"on the game goroutine", func(l *lab, ld *loader.Loader) func() (bool, error) {
		var loaded []image.Image
		return func() (bool, error) {
			img, err := l.loadImage(ld, len(loaded))
			loaded = append(loaded, img)
			return len(loaded) == images, err
		}
	}},
	{"a goroutine per asset", func(l *lab, ld *loader.Loader) func() (bool, error) {
		loaded, errs := make([]image.Image, images), make([]error, images)
		var count atomic.Int32
		for i := range images {
			go func() {
				loaded[i], errs[i] = l.loadImage(ld, i)
				count.Add(1)
			}()
		}
		return func() (bool, error) {
			if count.Load() < images {
				return false, nil
			}
			return true, errors.Join(errs...)
		}
	}},
}

func frames(l *lab) {
	source := filepath.Join(l.dir, "source")
	file, h := writeImages(source), l.bare()
	l.build(source, "release")
	times := l.race(contender{name: "one decode", run: func() sample {
		start := time.Now()
		must(png.Decode(bytes.NewReader(file)))
		return sample{time: time.Since(start)}
	}})
	fmt.Printf("%d PNGs of 2048x2048 and %.1f MB, on %d cores; sums of %d runs\n", images, float64(len(file))/1e6, runtime.GOMAXPROCS(0), l.runs)
	sums := make([]play, len(styles))
	for range l.runs {
		for i, s := range styles {
			debug.FreeOSMemory()
			with(l.config(h.url+"/release/live.json", l.fresh("cache")), func(ld *loader.Loader) {
				p, sum := must(loop(s.start(l, ld))), sums[i]
				sums[i] = play{sum.frames + p.frames, sum.missed + p.missed, max(sum.worst, p.worst), sum.total + p.total}
			})
		}
	}
	for i, p := range sums {
		fmt.Printf("%-28s missed %d of %d frames; worst %v; %v a run\n", styles[i].name, p.missed, p.frames, short(p.worst), short(p.total/time.Duration(l.runs)))
	}
	verdict("frames missed, %", 100*float64(sums[0].missed)/float64(sums[0].frames), 1)
	verdict("time / one core's decoding alone", ratio(sums[0].total/time.Duration(l.runs), images*times["one decode"]), 1/0.6)
}
