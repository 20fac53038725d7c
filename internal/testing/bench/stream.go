package main

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/loader"
)

// timed returns a contender that times work on a loader that has its index and an empty cache.
func (l *lab) timed(name, url string, work func(*loader.Loader)) contender {
	return contender{name: name, run: func() (s sample) {
		with(l.config(url, l.fresh("cache")), func(ld *loader.Loader) {
			check(ld.Refresh(l.ctx))
			start := time.Now()
			work(ld)
			s.time = time.Since(start)
		})
		return s
	}}
}

// streaming returns work that reads a concept as a stream. The stream ends with the loader, outside the time.
func (l *lab) streaming(concept string, read func(*loader.File)) func(*loader.Loader) {
	return func(ld *loader.Loader) { read(must(ld.Open(l.ctx, concept, loader.Stream))) }
}

// firstByte times the start of a very large file, and counts the bytes for one entry of an archive.
func firstByte(l *lab) {
	source, h := filepath.Join(l.dir, "source"), l.shaped()
	writeNoise(filepath.Join(source, bigName), 1, int64(l.scale)*512<<20)
	create(filepath.Join(source, "zip"), func(f io.Writer) {
		w := zip.NewWriter(f)
		for i := range 384 {
			must(io.CopyN(must(w.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i)})), random(i), 256<<10))
		}
		check(w.Close())
	})
	l.build(source, "release")
	url := h.url + "/release/live.json"
	first := l.timed("first byte", url, l.streaming(bigName, func(f *loader.File) { must(f.Read(make([]byte, 1))) }))
	entry := l.timed("one entry of a 96 MiB zip", url, l.streaming("zip", func(f *loader.File) {
		must(fs.ReadFile(must(zip.NewReader(f, f.Size())), "200")) // which checks its CRC
	}))
	times := l.race(first, entry)
	verdict("round trips to the first byte", ratio(times[first.name], link.RTT), 4)
	time.Sleep(100 * time.Millisecond) // for the last run to reach nginx's log
	sent, _ := h.sent(func() { entry.run() })
	verdict("MiB for an entry of 256 KiB", float64(sent)/(1<<20), 2)
}

// wholeStream compares reading a stream to its end with a prefetch. With tarsVariable set it
// also takes the start of the newer archive, which is published compressed.
func wholeStream(l *lab) {
	source, h, size, concepts := filepath.Join(l.dir, "source"), l.shaped(), l.scale*32<<20, []string{"noise"}
	writeNoise(filepath.Join(source, "noise"), 1, int64(size))
	if _, path, ok := strings.Cut(os.Getenv(tarsVariable), ","); ok {
		tar := must(os.ReadFile(path))
		writeFile(filepath.Join(source, "tar"), tar[:min(len(tar), size)])
		concepts = append(concepts, "tar")
	}
	l.build(source, "release")
	url := h.url + "/release/live.json"
	for _, concept := range concepts {
		stream := l.timed("stream of "+concept, url, l.streaming(concept, func(f *loader.File) { must(io.Copy(io.Discard, f)) }))
		prefetch := l.timed("prefetch of "+concept, url, func(ld *loader.Loader) { check(ld.Prefetch(loader.Concepts(concept)).Wait(l.ctx)) })
		times := l.race(stream, prefetch)
		verdict(fmt.Sprintf("stream / prefetch, of %d MiB", size>>20), ratio(times[stream.name], times[prefetch.name]), 1.15)
	}
}
