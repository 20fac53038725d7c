package loader_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// reversed stands for a decoder's work, which is worth keeping because it takes a while.
func reversed(src *loader.Source) ([]byte, error) {
	time.Sleep(5 * time.Millisecond)
	data, err := src.Bytes()
	slices.Reverse(data)
	return data, err
}

// decodeInOneLaunch loads a concept with DecodeOnce in a loader of its own, and reports whether decode ran.
func (w *world) decodeInOneLaunch(concept, recipe string, decode func(*loader.Source) ([]byte, error)) (result []byte, decoded bool) {
	w.Helper()
	l := w.start()
	if !w.config.Offline {
		w.must(l.Refresh(w.ctx))
	}
	result, err := loader.Load(l.NewScope(), concept, loader.NewDecoder(loader.Phases[[]byte, []byte]{
		Decode: func(src *loader.Source) ([]byte, error) {
			return src.DecodeOnce(recipe, func() ([]byte, error) { decoded = true; return decode(src) })
		},
	})).Wait(w.ctx)
	w.must(errors.Join(err, l.Close()))
	return result, decoded
}

func (w *world) wantReversed(recipe string, content []byte, wantDecoded bool) {
	w.Helper()
	got, decoded := w.decodeInOneLaunch("a", recipe, reversed)
	if slices.Reverse(got); !bytes.Equal(got, content) || decoded != wantDecoded {
		w.Errorf("with %q: the right result: %t; decoded: %t", recipe, bytes.Equal(got, content), decoded)
	}
}

func TestAResultIsDecodedOnceForEachContentAndRecipe(t *testing.T) {
	testenv.Slow(t)
	for _, size := range []int{0, 500, 256 << 10, 600_001} {
		w, content := newWorld(t), noise(1, size)
		w.publish(files{"a": content})
		w.wantReversed("v1", content, true)
		w.wantReversed("v1", content, false)
		w.wantReversed("v2", content, true)
		content = noise(2, size+1)
		w.publish(files{"a": content})
		w.wantReversed("v2", content, true)
		w.wantReversed("v2", content, false)
	}
}

func TestTheSameBytesAtAnotherScaleAreDecodedAgain(t *testing.T) {
	w := newWorld(t)
	w.publish(files{
		"satchel.toml": []byte("asset = [{ files = '*@{quality}.png' }]"),
		"map@high.png": []byte(sample.PNG(16, 16)), "map@low.png": []byte(sample.PNG(4, 4)), "icon.png": []byte(sample.PNG(4, 4)),
	})
	w.config.Profile.Quality = "low"
	for concept, want := range map[string]string{"map.png": "0.25", "icon.png": "1"} {
		got, _ := w.decodeInOneLaunch(concept, "scale", func(src *loader.Source) ([]byte, error) {
			time.Sleep(5 * time.Millisecond)
			return fmt.Append(nil, src.Scale()), nil
		})
		equal(t, concept, string(got), want)
	}
}

func TestADamagedResultIsDecodedAgain(t *testing.T) {
	for _, size := range []int{5000, 300_000} {
		w, content := newWorld(t), noise(1, size)
		w.publish(files{"a": content})
		result, _ := w.decodeInOneLaunch("a", "v1", reversed)
		w.flipInCache(result[100:132])
		w.wantReversed("v1", content, true)
		w.wantReversed("v1", content, false)
	}
}

func TestABakedFileWithoutAHashNeverGetsItsPredecessorsResult(t *testing.T) {
	w := newWorld(t)
	w.config.Offline = true
	for _, content := range [][]byte{[]byte("the first binary's"), []byte("the other binary's")} {
		w.config.Baked = fstest.MapFS{"index.json": {Data: []byte(`[{"concept": "a", "concrete-asset": "a"}]`)}, "a": {Data: content}}
		w.wantReversed("v1", content, true)
		w.wantReversed("v1", content, false)
	}
}

func TestOnlyResultsThatAreRightAndSaveTimeAreKept(t *testing.T) {
	ready := make([]byte, 100<<20)
	for name, decode := range map[string]func(*loader.Source) ([]byte, error){
		"is quick": func(*loader.Source) ([]byte, error) { return ready, nil },
		"knows its name": func(src *loader.Source) ([]byte, error) {
			src.Concept()
			return reversed(src)
		},
		"reads another concept": func(src *loader.Source) ([]byte, error) {
			time.Sleep(5 * time.Millisecond)
			return fs.ReadFile(src.Scope().FS(), "b")
		},
	} {
		w := newWorld(t)
		w.publish(files{"a": []byte("a"), "b": []byte("b")})
		for range 2 {
			if _, decoded := w.decodeInOneLaunch("a", "v1", decode); !decoded {
				t.Errorf("the result of a decoder that %s was kept", name)
			}
		}
	}
}

func TestAResultShowsInUsageAndNeverCostsAnAssetItsRoom(t *testing.T) {
	w, content := newWorld(t), files{"a": noise(1, 400_000), "b": noise(2, 400_000)}
	w.config.Quota = 1_000_000
	w.publish(content)
	w.wantReversed("v1", content["a"], true)
	l := w.open()
	_, err := l.Collect(w.ctx)
	w.must(err)
	if usage, err := l.Usage(w.ctx); err != nil || usage.Bytes != 400_000 || usage.DerivedBytes < 400_000 {
		t.Errorf("with a result, Usage = %+v, %v", usage, err)
	}
	w.want(l, "b", content["b"])
	w.must(l.Close())
	w.wantReversed("v1", content["a"], true)
	if usage, err := w.open().Usage(w.ctx); err != nil || usage.Bytes != 800_000 || usage.DerivedBytes != 0 {
		t.Errorf("with both assets, Usage = %+v, %v", usage, err)
	}
}
