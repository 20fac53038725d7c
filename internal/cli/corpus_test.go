package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// game is a program that takes the arguments of "satchel prefetch --json" below, and
// reports as that does.
func game() {
	c := loader.Config{IndexURL: os.Args[3], CacheDir: os.Args[5]}
	if len(os.Args) > 8 {
		c.Bandwidth = 10e6
	}
	l, err := loader.Open(c)
	if err != nil {
		log.Fatal(err)
	}
	p := l.Prefetch(loader.Everything())
	for frames := time.Tick(20 * time.Millisecond); !p.Progress().Done; <-frames {
		_ = json.NewEncoder(os.Stdout).Encode(p.Progress())
	}
	if err := errors.Join(p.Err(), l.Close()); err != nil {
		log.Fatal(err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%.2000s", program, args[0], err, output)
	}
}

// hostCorpus lays out the corpus with an index of every kind.
func hostCorpus(t *testing.T) (www string, files map[string][]byte) {
	source, www := filepath.Join(testenv.Corpus(t), "game"), t.TempDir()
	check(t, os.CopyFS(filepath.Join(www, "files"), os.DirFS(source)))
	files = map[string][]byte{}
	var hashed, hashless, contents []string
	check(t, fs.WalkDir(os.DirFS(source), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[name], err = os.ReadFile(filepath.Join(source, name))
			entry := fmt.Sprintf(`{"concept": %q, "concrete-asset": %q`, name, "files/"+name)
			hashless, contents = append(hashless, entry+"}"), append(contents, fmt.Sprintf("%q", name))
			hashed = append(hashed, fmt.Sprintf(`%s, "size": %d, "sha256": "%x"}`, entry, len(files[name]), sha256.Sum256(files[name])))
		}
		return err
	}))
	for name, text := range map[string]string{
		"hashed.json": "[" + strings.Join(hashed, ",") + "]", "hashless.json": "[" + strings.Join(hashless, ",") + "]",
		"manifest.json": `{"assetRoot": "files/", "bundles": [{"name": "all", "contents": [` + strings.Join(contents, ",") + "]}]}",
	} {
		check(t, os.WriteFile(filepath.Join(www, name), []byte(text), 0o644))
	}
	run(t, "satchel", "build", source, "--out", filepath.Join(www, "built"))
	return www, files
}

// killHalfway kills a prefetch once it reports 14 MB, and returns the bytes that it had reported.
func killHalfway(t *testing.T, program string, args []string, meanwhile func()) int64 {
	cmd := exec.Command(program, append(args, "--bandwidth", "10MB")...)
	stdout, err := cmd.StdoutPipe()
	check(t, errors.Join(err, cmd.Start()))
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var p loader.Progress
		if check(t, json.Unmarshal(lines.Bytes(), &p)); p.Bytes > 0 && meanwhile != nil {
			meanwhile()
			meanwhile = nil
		}
		if p.Bytes > 14e6 {
			return p.Bytes
		}
	}
	t.Fatal("the prefetch ended by itself")
	return 0
}

// mayBeLost returns the most that a kill can cost: the index, and the files that are small
// enough to wait for a group commit, which a busy machine may hold up.
func mayBeLost(files map[string][]byte) int64 {
	bytes := 500_000
	for _, data := range files {
		if len(data) <= 256<<10 {
			bytes += len(data)
		}
	}
	return int64(bytes)
}

func TestTheCorpusSurvivesAKillAndThenReadsWithNginxStopped(t *testing.T) {
	testenv.Program(t, "nginx")
	www, files := hostCorpus(t)
	for _, c := range [][2]string{
		{"satchel", "hashed.json"}, {"satchel", "manifest.json"}, {"satchel", "built/live.json"}, {"game", "hashless.json"}, {"game", "built/live.json"},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			t.Parallel()
			nginx := testenv.NginxFor(t, testenv.NginxOptions{Root: www})
			config := loader.Config{IndexURL: nginx.URL + "/" + c[1], CacheDir: t.TempDir()}
			args := []string{"prefetch", "--index", config.IndexURL, "--cache", config.CacheDir, "--all", "--json"}
			had := killHalfway(t, c[0], args, func() {
				offline := config
				offline.Offline = true
				if second, err := loader.Open(offline); err != nil {
					t.Errorf("a second process got %v", err)
				} else if err := second.Close(); err != nil {
					t.Error(err)
				}
			})

			nginx.Stop() // for a log of the second run alone
			nginx = testenv.NginxFor(t, testenv.NginxOptions{Root: www, Addr: nginx.Addr})
			run(t, c[0], args...)
			accesses, err := nginx.Log()
			check(t, err)
			sent, resumed := int64(0), 0
			for _, a := range accesses {
				if sent += a.BodyBytes; strings.HasSuffix(a.Range, "-") {
					resumed++
				}
			}
			if rest := 27_826_661 - had; resumed == 0 || sent > rest+mayBeLost(files) {
				t.Errorf("%d downloads resumed, and %d bytes were sent for the remaining %d", resumed, sent, rest)
			}

			nginx.Stop()
			run(t, "satchel", "verify", "--cache", config.CacheDir)
			l, err := loader.Open(config)
			check(t, err)
			defer l.Close()
			for name, want := range files {
				if got, err := l.Bytes(context.Background(), name); !bytes.Equal(got, want) {
					t.Fatalf("%s: %d bytes, %v", name, len(got), err)
				}
			}
			if len(files) != 811 {
				t.Errorf("the corpus has %d files", len(files))
			}
		})
	}
}
