package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/loader"
)

// childArg makes the command time one start, in a process of its own: one that has
// run before has its memory and its tables ready, and a game's has not.
const childArg = "-child"

var warmAsset = []byte("the first asset")

// The shapes into which encoding/json parses each kind of index.
type (
	plainEntry struct {
		Concept string `json:"concept"`
		Asset   string `json:"concrete-asset"`
		Size    int64  `json:"size,omitempty"`
		SHA256  string `json:"sha256,omitempty"`
	}
	manifest struct {
		AssetRoot string   `json:"assetRoot"`
		Bundles   []bundle `json:"bundles"`
	}
	bundle struct {
		Name     string   `json:"name"`
		Contents []string `json:"contents"`
	}
)

// writeIndexes writes an index of each kind, and returns the files of their texts. In
// each, the concept of the middle number is warmAsset.
func writeIndexes(www string, n int) (texts map[string]string) {
	var hashed, templated []plainEntry
	var built release.Index
	bundles := manifest{AssetRoot: "files/"}
	for i := range n {
		name, data := smallName(i), fmt.Append(nil, i)
		if i == n/2 {
			data = warmAsset
		}
		o := release.Object{SHA256: release.Sum(data), Size: int64(len(data))}
		hashed = append(hashed, plainEntry{name, "files/" + name, o.Size, o.SHA256.String()})
		templated = append(templated, plainEntry{Concept: name, Asset: "{language}/{quality}/" + name})
		built.Concepts = append(built.Concepts, release.Concept{Name: name, Variants: []release.Variant{{Object: o}}})
		if i%500 == 0 {
			bundles.Bundles = append(bundles.Bundles, bundle{Name: fmt.Sprint("bundle", i)})
		}
		bundles.Bundles[i/500].Contents = append(bundles.Bundles[i/500].Contents, name)
	}
	write := func(name string, data []byte) string {
		path := filepath.Join(www, name)
		writeFile(path, data)
		return path
	}
	for _, name := range []string{"files/" + smallName(n/2), "en/high/" + smallName(n/2), built.Concepts[n/2].Variants[0].File().Path} {
		write(name, warmAsset)
	}
	text := must(built.Encode())
	index := release.Object{SHA256: release.Sum(text), Size: int64(len(text))}
	write("built.json", must((&release.Head{Channel: "built", Sequence: 1, Indexes: []release.Range{{Object: index}}}).Encode(nil)))
	return map[string]string{
		"hashed":    write("hashed.json", must(json.Marshal(hashed))),
		"templated": write("templated.json", must(json.Marshal(templated))),
		"manifest":  write("manifest.json", must(json.Marshal(bundles))),
		"built":     write(index.File().Path, text),
	}
}

func warmStart(l *lab) {
	n := 100_000 * l.scale
	texts, h, self := writeIndexes(l.www, n), l.bare(), must(os.Executable())
	child := func(name string, args ...string) contender {
		return contender{name: name, run: func() sample {
			s := l.exec(l.dir, self, append([]string{childArg}, args...)...)
			return sample{time: must(time.ParseDuration(strings.TrimSpace(s.output)))}
		}}
	}
	fmt.Printf("%d concepts\n", n)
	for _, kind := range []string{"hashed", "templated", "manifest", "built"} {
		args := []string{"open", h.url + "/" + kind + ".json", filepath.Join(l.dir, kind), smallName(n / 2)}
		start, parse := child(kind+": Satchel", args...), child(kind+": encoding/json", kind, texts[kind])
		cold := start.run()
		contenders := []contender{start, parse}
		if kind == "manifest" { // online, the first use of a file includes a request to revalidate it
			contenders = append(contenders, child(kind+": Satchel, offline", append(args, "offline")...))
		}
		times := l.race(contenders...)
		verdict(fmt.Sprintf("warm start / parse (the cold start took %v)", short(cold.time)), ratio(times[start.name], times[parse.name]), 1.0/25)
	}
}

// bakedStart times how long the first Open of a binary blocks, and its first read, with a large baked index.
func bakedStart(l *lab) {
	n := 100_000 * l.scale
	texts, dir := writeIndexes(l.www, n), filepath.Join(l.dir, "baked")
	for _, data := range [][]byte{must(os.ReadFile(texts["built"])), warmAsset} {
		writeFile(filepath.Join(dir, release.BakedPath(release.Sum(data))), data)
	}
	writeFile(filepath.Join(dir, release.BakedHead), must(os.ReadFile(filepath.Join(l.www, "built.json"))))
	until := func(name string, line int) contender {
		return contender{name: name, run: func() sample {
			s := l.exec(l.dir, must(os.Executable()), childArg, "baked", dir, l.fresh("cache"), smallName(n/2))
			return sample{time: must(time.ParseDuration(strings.Fields(s.output)[line]))}
		}}
	}
	times := l.race(until("Open", 0), until("the first read", 1))
	verdict("Open, in ms", times["Open"].Seconds()*1000, 20)
}

// warmChild prints how long one start, or one parse, took.
func warmChild(args []string) {
	if start := time.Now(); args[0] == "baked" {
		with(loader.Config{Baked: os.DirFS(args[1]), CacheDir: args[2]}, func(l *loader.Loader) {
			fmt.Println(time.Since(start))
			must(l.Bytes(context.Background(), args[3]))
			fmt.Println(time.Since(start))
		})
		return
	}
	if args[0] == "open" {
		start := time.Now()
		config := loader.Config{IndexURL: args[1], CacheDir: args[2], Offline: len(args) > 4, Profile: loader.Profile{Language: "en", Quality: "high"}}
		with(config, func(l *loader.Loader) {
			data := must(l.Bytes(context.Background(), args[3]))
			fmt.Println(time.Since(start))
			if !bytes.Equal(data, warmAsset) {
				check(errors.New("wrong bytes"))
			}
		})
		return
	}
	text := must(os.ReadFile(args[1]))
	start := time.Now()
	switch args[0] {
	case "manifest":
		check(json.Unmarshal(text, new(manifest)))
	case "built":
		check(json.Unmarshal(text, new(release.Index)))
	default:
		check(json.Unmarshal(text, new([]plainEntry)))
	}
	fmt.Println(time.Since(start))
}
