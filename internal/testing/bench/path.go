package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/loader"
)

// pathArg makes the program a game that asks for the path of a baked file: see pathChild.
const pathArg = "-path"

// pathChild takes a baked folder and a cache folder.
func pathChild(args []string) {
	with(loader.Config{Baked: os.DirFS(args[0]), CacheDir: args[1]}, func(l *loader.Loader) {
		for range 5 {
			_, release, err := l.Path(context.Background(), "film")
			check(err)
			release()
		}
	})
}

// bakedPath times five calls of Path for a baked file of 200 MB, beside one synced copy of it.
func bakedPath(l *lab) {
	source, baked := filepath.Join(l.dir, "source"), filepath.Join(l.dir, "baked")
	writeNoise(filepath.Join(source, "film"), 1, 200e6)
	writeFile(filepath.Join(source, "satchel.toml"), []byte(`core = ["film"]`))
	l.build(source, "release")
	must(bake.Run(l.ctx, bake.Options{Release: destination.NewFolder(filepath.Join(l.www, "release")), Out: baked}))
	var cacheDir string
	var peak int64
	game := func() sample {
		s := l.exec(l.dir, must(os.Executable()), pathArg, baked, cacheDir)
		peak = max(peak, s.memory)
		return s
	}
	l.race(
		contender{name: "first run", run: func() sample {
			cacheDir = l.fresh("cache")
			return game()
		}},
		contender{name: "next run", run: game},
		contender{name: "cp and sync", run: func() sample { return l.exec(l.fresh("got"), "sh", "-c", "cp ../source/film . && sync film") }},
	)
	verdict("Satchel's peak memory, MiB", float64(peak)/(1<<20), 64)
}
