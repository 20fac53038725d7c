package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/testing/shaper"
)

// bigName is the concept of the cases that update or stream a large file.
const bigName = "big"

// tarsVariable names two versions of a real archive, with a comma between them.
const tarsVariable = "SATCHEL_BENCH_TARS"

// tarUpdate updates between two real archives.
func tarUpdate(l *lab) {
	tars := strings.Split(os.Getenv(tarsVariable), ",")
	if len(tars) != 2 {
		check(fmt.Errorf("%w: it needs %s=OLD,NEW", errSkipped, tarsVariable))
	}
	l.updateBig(1, 19e6, func(release int, _ []byte) []byte { return must(os.ReadFile(tars[release])) })
}

func insertionsUpdate(l *lab) { l.updateBig(1, 0.5e6, insertions(l.scale*256<<20, 20)) }
func skippedUpdates(l *lab)   { l.updateBig(12, 3e6, insertions(l.scale*64<<20, 1)) }

// patchLimitUpdate has about the largest file that gets patches, which a build makes in memory.
func patchLimitUpdate(l *lab) { l.updateBig(3, 0, insertions(8<<20-10_000, 20)) }

// A versioner makes a release's version of the file from the one before.
type versioner func(release int, before []byte) []byte

// insertions starts with random bytes, and inserts 100 bytes at some places in each release.
func insertions(size, count int) versioner {
	return func(release int, data []byte) []byte {
		source := random(release)
		if release == 0 {
			data = make([]byte, size, size+1<<20)
			must(source.Read(data))
			return data
		}
		for range count {
			inserted := make([]byte, 100)
			must(source.Read(inserted))
			data = slices.Insert(data, rand.New(source).IntN(len(data)), inserted...)
		}
		return data
	}
}

// zipUpdate adds a line to each twentieth entry of a compressed archive.
func zipUpdate(l *lab) {
	l.updateBig(1, 0, func(release int, _ []byte) []byte {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for i := range 400 * l.scale {
			var text []byte
			for line, numbers := 0, rand.New(random(i)); line < 10_000; line++ {
				text = fmt.Appendf(text, "tile %d at %d,%d\n", numbers.IntN(900), numbers.IntN(5000), numbers.IntN(5000))
				if release > 0 && i%20 == 0 && line == 5000 {
					text = append(text, "a new line\n"...)
				}
			}
			must(must(w.Create(fmt.Sprintf("maps/%04d.txt", i))).Write(text))
		}
		check(w.Close())
		return archive.Bytes()
	})
}

// updateBig takes a player who has the first version of a file straight to the last, with Satchel
// and with each peer. The link is shaped, and plain HTTP, which all can use. A target of zero means none.
func (l *lab) updateBig(releases int, target float64, next versioner) {
	source, held := filepath.Join(l.dir, "source"), filepath.Join(l.dir, "held")
	first, last := filepath.Join(l.dir, "first"), filepath.Join(source, bigName)
	h := l.bare()
	l.satchel = l.goBuild("./cmd/satchel")
	var data []byte
	var built sample
	var buildPeak, clientPeak int64
	for release := range releases + 1 {
		data = next(release, data)
		writeFile(last, data)
		built = l.exec(l.dir, l.satchel, "build", source, "--out", filepath.Join(l.www, "release"))
		buildPeak = max(buildPeak, built.memory)
		if release == 0 {
			writeFile(first, data)
			clientPeak = l.firstDownload(h, held).memory
		}
	}
	t := readTree(source)
	fmt.Printf("one file of %s\n", units.Bytes(t.bytes))
	printMaking("satchel", built)

	proxy := must(shaper.Start(h.Addr, link))
	defer proxy.Close()
	h.url = "http://" + proxy.Addr
	url, sent := h.url+"/release/live.json", map[string]int64{}
	contenders := append(l.updatePeers(t, h, first, last), contender{name: "satchel", run: func() sample {
		dir := l.fresh("got")
		check(os.CopyFS(dir, os.DirFS(held)))
		l.exec(dir, "sync")
		s := l.prefetch(url, dir)
		clientPeak = max(clientPeak, s.memory)
		t.checkCache(url, dir)
		return s
	}})
	for i, c := range contenders {
		contenders[i].run = func() (s sample) {
			sent[c.name], _ = h.sent(func() { s = c.run() })
			return s
		}
	}
	l.race(contenders...)
	for _, c := range contenders {
		fmt.Printf("%-28s %10d bytes\n", c.name, sent[c.name])
	}
	if target > 0 {
		verdict("Satchel's bytes, head and index included", float64(sent["satchel"]), target)
	}
	verdict("the client's peak memory, MiB", float64(clientPeak)/(1<<20), 64)
	verdict("the build's peak memory, MiB", float64(buildPeak)/(1<<20), 512)
}

// firstDownload fills a cache, and compares its bytes with those of the largest file alone.
func (l *lab) firstDownload(h host, cacheDir string) (s sample) {
	sent, _ := h.sent(func() { s = l.prefetch(h.url+"/release/live.json", cacheDir) })
	var largest int64
	for _, a := range must(h.Log()) {
		largest = max(largest, a.BodyBytes)
	}
	verdict("a first download's bytes / the object's", float64(sent)/float64(largest), 1.02)
	return s
}

func printMaking(name string, s sample) {
	fmt.Printf("%-28s %10v to make the update, peak %d MiB\n", name, short(s.time), s.memory>>20)
}

// updatePeers has each peer prepare the update, and returns the contenders that fetch and apply it.
func (l *lab) updatePeers(t *tree, h host, first, last string) (peers []contender) {
	get := func(name string) []string { return []string{"curl", "-sSfO", h.url + "/" + name} }
	add := func(name string, slow bool, prepare []string, apply ...[]string) {
		if !slow || !l.skipSlow {
			printMaking(name, l.exec(l.www, prepare[0], prepare[1:]...))
			peers = append(peers, l.peer(name, slow, t, append(apply, []string{"sync", bigName})...))
		}
	}
	add("xdelta3", false, []string{"xdelta3", "-e", "-s", first, last, "update.vcdiff"},
		get("update.vcdiff"), []string{"xdelta3", "-d", "-s", first, "update.vcdiff", bigName})
	add("zstd --patch-from", false, []string{"zstd", "-q", "--long=30", "--patch-from=" + first, last, "-o", "update.zst"},
		get("update.zst"), []string{"zstd", "-qd", "--long=30", "--patch-from=" + first, "update.zst", "-o", bigName})
	add("casync", true, []string{"casync", "make", "update.caibx", last},
		[]string{"casync", "extract", "--seed=" + first, h.url + "/update.caibx", bigName})
	return peers
}
