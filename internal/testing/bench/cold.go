package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func smallFiles(l *lab) {
	writeSmallFiles(filepath.Join(l.www, "files"), 10_000*l.scale)
	times := l.coldPrefetch()
	verdict("Satchel / curl", ratio(times["satchel"], times["curl"]), 1.0/3)
	verdict("Satchel / zip", ratio(times["satchel"], times["zip"]), 1)
}

func corpus(l *lab) {
	check(os.CopyFS(filepath.Join(l.www, "files"), os.DirFS(filepath.Join(findCorpus(), "game"))))
	times := l.coldPrefetch()
	verdict("Satchel / curl", ratio(times["satchel"], times["curl"]), 1)
	verdict("Satchel / zip", ratio(times["satchel"], times["zip"]), 1)
}

// coldPrefetch races to get www/files over the shaped link.
func (l *lab) coldPrefetch() map[string]time.Duration {
	t, h := l.publishFiles(filepath.Join(l.www, "files"))
	var forCurl, forAria strings.Builder
	for _, name := range t.names {
		address := h.url + "/files/" + (&url.URL{Path: name}).EscapedPath()
		fmt.Fprintf(&forCurl, "url = %q\noutput = %q\n", address, name)
		fmt.Fprintf(&forAria, "%s\n out=%s\n", address, name)
	}
	curlList, ariaList := filepath.Join(l.dir, "curl.txt"), filepath.Join(l.dir, "aria.txt")
	writeFile(curlList, []byte(forCurl.String()))
	writeFile(ariaList, []byte(forAria.String()))
	return l.race(
		l.satchelContender(t, h.url+"/release/live.json"),
		l.peer("curl", false, t, l.curl("--parallel", "--parallel-max", "100", "--create-dirs", "-K", curlList)),
		l.zipPeer(t, h),
		l.peer("aria2c", true, t, append(aria(), "--ca-certificate", l.cert.CertFile, "-j", "100", "-i", ariaList)),
	)
}

func (l *lab) curl(args ...string) []string {
	return append([]string{"curl", "-sSf", "--http2", "--globoff", "--cacert", l.cert.CertFile}, args...)
}

// zipPeer downloads and unpacks www/all.zip.
func (l *lab) zipPeer(t *tree, h host) contender {
	return l.peer("zip", false, t, l.curl("-o", "all.zip", h.url+"/all.zip"), []string{"unzip", "-q", "all.zip"})
}

func aria() []string {
	return []string{"aria2c", "-q", "--no-conf", "--async-dns=false", "--enable-dht=false", "--file-allocation=none"}
}

func (l *lab) satchelContender(t *tree, url string) contender {
	return contender{name: "satchel", run: func() sample {
		dir := l.fresh("got")
		s := l.prefetch(url, dir)
		t.checkCache(url, dir)
		return s
	}}
}

// peer returns a contender that runs commands in an empty folder, to leave the tree there.
func (l *lab) peer(name string, slow bool, t *tree, commands ...[]string) contender {
	return contender{name, slow, func() (total sample) {
		dir := l.fresh("got")
		for _, command := range commands {
			s := l.exec(dir, command[0], command[1:]...)
			total.time, total.memory = total.time+s.time, max(total.memory, s.memory)
		}
		t.check(os.DirFS(dir))
		return total
	}}
}

func largeFile(l *lab) {
	source := filepath.Join(l.www, "files")
	writeNoise(filepath.Join(source, "large.bin"), 1, int64(l.scale)*512<<20)
	t, h := readTree(source), l.bare()
	l.build(source, "release")
	fmt.Printf("one file of %d MiB\n", t.bytes>>20)
	address, fsync := h.url+"/files/large.bin", []string{"sync", "large.bin"}
	satchel, peak := l.satchelContender(t, h.url+"/release/live.json"), int64(0)
	times := l.race(
		contender{name: satchel.name, run: func() sample {
			s := satchel.run()
			peak = max(peak, s.memory)
			return s
		}},
		l.peer("curl", false, t, []string{"curl", "-sSfO", address}, fsync),
		l.peer("aria2c", true, t, append(aria(), fmt.Sprintf("--checksum=sha-256=%x", t.digests["large.bin"]), address), fsync),
	)
	verdict("Satchel / curl", ratio(times["satchel"], times["curl"]), 1.15)
	verdict("Satchel's peak memory, MiB", float64(peak)/(1<<20), 64)
}
