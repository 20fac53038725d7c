package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/loader"
)

// gameArg makes the program a game that opens its files one after another: see gameChild.
const gameArg = "-game"

// gameChild takes an index URL, a cache folder and a file that lists concepts.
func gameChild(args []string) {
	with(loader.Config{IndexURL: args[0], CacheDir: args[1]}, func(l *loader.Loader) {
		fsys := l.FS()
		for name := range strings.Lines(string(must(os.ReadFile(args[2])))) {
			must(fs.ReadFile(fsys, strings.TrimSuffix(name, "\n")))
		}
	})
}

func shuffled(names []string, seed int) []string {
	names = slices.Clone(names)
	rand.New(random(seed)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// gameContender opens some files of a tree, from a cold cache. Its time is that of the whole process.
func (l *lab) gameContender(name string, t *tree, h host, names []string) contender {
	list, url, read := filepath.Join(l.dir, name), h.url+"/release/live.json", &tree{names: names, digests: t.digests}
	writeFile(list, []byte(strings.Join(names, "\n")))
	return contender{name: name, run: func() (s sample) {
		dir := l.fresh("got")
		bytes, requests := h.sent(func() { s = l.exec(l.dir, must(os.Executable()), gameArg, url, dir, list) })
		fmt.Printf("%s: %s in %d requests\n", name, units.Bytes(bytes), requests)
		read.checkCache(url, dir)
		return s
	}}
}

// publishFiles builds and zips a folder.
func (l *lab) publishFiles(source string) (*tree, host) {
	t := readTree(source)
	l.build(source, "release")
	writeZip(filepath.Join(l.www, "all.zip"), source)
	fmt.Printf("%d files, %s\n", len(t.names), units.Bytes(t.bytes))
	return t, l.shaped()
}

// openEveryFile races a game that opens all of a folder's files against one zip of them.
func (l *lab) openEveryFile(source string) {
	t, h := l.publishFiles(source)
	times := l.race(l.gameContender("in order", t, h, t.names), l.gameContender("at random", t, h, shuffled(t.names, 1)), l.zipPeer(t, h))
	verdict("in order / zip", ratio(times["in order"], times["zip"]), 1.15)
	verdict("at random / zip", ratio(times["at random"], times["zip"]), 1.5)
}

// openCorpus takes another game's folder from SATCHEL_BENCH_GAME, if that is set.
func openCorpus(l *lab) {
	source := os.Getenv("SATCHEL_BENCH_GAME")
	if source == "" {
		source = filepath.Join(findCorpus(), "game")
	}
	l.openEveryFile(source)
}

func openSmallFiles(l *lab) {
	source := filepath.Join(l.dir, "source")
	writeSmallFiles(source, 10_000*l.scale)
	l.openEveryFile(source)
}

// openSprites times 300 of the corpus's sprites in random order, beside a zip of the game and one of just those.
func openSprites(l *lab) {
	source, some := filepath.Join(findCorpus(), "game"), filepath.Join(l.dir, "some")
	t, h := l.publishFiles(source)
	names := shuffled(slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return !strings.HasPrefix(name, "sprites/") }), 1)[:300]
	for _, name := range names {
		writeFile(filepath.Join(some, name), must(os.ReadFile(filepath.Join(source, name))))
	}
	game := l.gameContender("300 sprites", t, h, names)
	fmt.Println("beside all of the game, as go:embed has a player download it")
	l.race(game, l.zipPeer(t, h), contender{name: "the next start", run: func() sample {
		dir := l.fresh("got")
		start := func() sample {
			return l.exec(l.dir, must(os.Executable()), gameArg, h.url+"/release/live.json", dir, filepath.Join(l.dir, game.name))
		}
		start()
		return start()
	}})
	fmt.Println("beside only those sprites")
	writeZip(filepath.Join(l.www, "all.zip"), some)
	times := l.race(game, l.zipPeer(readTree(some), h))
	verdict("seconds", times["300 sprites"].Seconds(), 1)
}
