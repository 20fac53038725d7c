package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/shaper"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

type options struct {
	runs, scale int
	skipSlow    bool
}

var errSkipped = errors.New("skipped")

// link is the shaped one.
var link = shaper.Link{RTT: 50 * time.Millisecond, BitsPerSecond: 100e6}

// A lab is one case's folder and servers. nginx serves the folder www.
type lab struct {
	options
	ctx      context.Context
	dir, www string
	cert     *testenv.Cert
	satchel  string // the command, once it has been built
	cleanups []func()
}

func newLab(o options) (*lab, error) {
	dir, err := os.MkdirTemp("", "satchel-bench")
	if err != nil {
		return nil, err
	}
	l := &lab{options: o, ctx: context.Background(), dir: dir, www: filepath.Join(dir, "www")}
	if l.cert, err = testenv.NewCert(dir); err == nil {
		err = os.Mkdir(l.www, 0o755)
	}
	return l, err
}

func (l *lab) close() {
	for _, f := range slices.Backward(l.cleanups) {
		f()
	}
	_ = os.RemoveAll(l.dir)
}

// A host is nginx, and the URL at which clients reach it.
type host struct {
	*testenv.Nginx
	url string
}

// bare serves www over plain HTTP.
func (l *lab) bare() (host, error) { return l.serve(testenv.NginxOptions{Root: l.www}) }

func (l *lab) serve(o testenv.NginxOptions) (host, error) {
	n, err := testenv.StartNginx(o)
	if err != nil {
		return host{}, err
	}
	l.cleanups = append(l.cleanups, n.Stop)
	return host{n, n.URL}, nil
}

// shaped serves www over TLS and HTTP/2, behind the link.
func (l *lab) shaped() (host, error) {
	h, err := l.serve(testenv.NginxOptions{Root: l.www, CertFile: l.cert.CertFile, KeyFile: l.cert.KeyFile})
	if err != nil {
		return h, err
	}
	proxy, err := shaper.Start(h.Addr, link)
	if err != nil {
		return h, err
	}
	l.cleanups = append(l.cleanups, proxy.Close)
	h.url = "https://" + proxy.Addr
	return h, nil
}

// sent runs work, and returns the body bytes and the requests that the host served for it.
func (h host) sent(work func() error) (bytes int64, requests int, err error) {
	before, err := h.Log()
	if err = errors.Join(err, work()); err != nil {
		return 0, 0, err
	}
	time.Sleep(100 * time.Millisecond) // nginx logs a request after it has answered
	after, err := h.Log()
	for _, a := range after[min(len(before), len(after)):] {
		if a.Method == http.MethodGet {
			bytes, requests = bytes+a.BodyBytes, requests+1
		}
	}
	return bytes, requests, err
}

// fresh returns an empty folder, and leaves the disk with nothing to write.
func (l *lab) fresh(name string) (string, error) {
	dir := filepath.Join(l.dir, name)
	return dir, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755), exec.Command("sync").Run())
}

// build makes a release of source in a folder of www.
func (l *lab) build(source, name string) error {
	_, err := build.Run(l.ctx, build.Options{Source: source, Out: filepath.Join(l.www, name)})
	return err
}

func (l *lab) config(url, cacheDir string) loader.Config {
	return loader.Config{IndexURL: url, CacheDir: cacheDir, HTTPClient: l.cert.Client()}
}

// with runs work on a loader, and closes it.
func with(c loader.Config, work func(*loader.Loader) error) error {
	ld, err := loader.Open(c)
	if err != nil {
		return err
	}
	return errors.Join(work(ld), ld.Close())
}

// goBuild compiles a package of the module.
func (l *lab) goBuild(pkg string, flags ...string) (string, error) {
	out := filepath.Join(l.dir, filepath.Base(pkg)+".bin")
	_, err := l.exec(testenv.ModuleRoot(), "go", slices.Concat([]string{"build", "-o", out}, flags, []string{pkg})...)
	return out, err
}

// prefetch runs the real command.
func (l *lab) prefetch(url, cacheDir string) (sample, error) {
	if l.satchel == "" {
		var err error
		if l.satchel, err = l.goBuild("./cmd/satchel"); err != nil {
			return sample{}, err
		}
	}
	return l.exec(l.dir, l.satchel, "prefetch", "--index", url, "--cache", cacheDir, "--all")
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// exec runs a program and measures it. Peak memory comes from /proc, because the
// figure that wait gives includes the parent's.
func (l *lab) exec(dir, program string, args ...string) (s sample, err error) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	if cmd.Env = os.Environ(); program != "go" {
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+l.cert.CertFile, "SSL_CERT_DIR="+l.www, "no_proxy=127.0.0.1")
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case err := <-done:
			if s.time, s.output = time.Since(start), output.String(); err != nil {
				return s, fmt.Errorf("%s: %w\n%.2000s", program, err, s.output)
			}
			return s, nil
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may just have ended
			if m := peakMemory.FindSubmatch(status); m != nil {
				kib, _ := strconv.ParseInt(string(m[1]), 10, 64)
				s.memory = kib << 10
			}
		}
	}
}
