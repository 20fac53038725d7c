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

func (l *lab) open() {
	l.dir = must(os.MkdirTemp("", "satchel-bench"))
	l.www, l.cert = filepath.Join(l.dir, "www"), must(testenv.NewCert(l.dir))
	check(os.Mkdir(l.www, 0o755))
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
func (l *lab) bare() host { return l.serve(testenv.NginxOptions{Root: l.www}) }

func (l *lab) serve(o testenv.NginxOptions) host {
	n := must(testenv.StartNginx(o))
	l.cleanups = append(l.cleanups, n.Stop)
	return host{n, n.URL}
}

// shaped serves www over TLS and HTTP/2, behind the link.
func (l *lab) shaped() host {
	h := l.serve(testenv.NginxOptions{Root: l.www, CertFile: l.cert.CertFile, KeyFile: l.cert.KeyFile})
	proxy := must(shaper.Start(h.Addr, link))
	l.cleanups = append(l.cleanups, proxy.Close)
	h.url = "https://" + proxy.Addr
	return h
}

// sent runs work, and returns the body bytes and the requests that the host served for it.
func (h host) sent(work func()) (bytes int64, requests int) {
	before := len(must(h.Log()))
	work()
	time.Sleep(100 * time.Millisecond) // nginx logs a request after it has answered
	for _, a := range must(h.Log())[before:] {
		if a.Method == http.MethodGet {
			bytes, requests = bytes+a.BodyBytes, requests+1
		}
	}
	return bytes, requests
}

// fresh returns an empty folder, and leaves the disk with nothing to write.
func (l *lab) fresh(name string) string {
	dir := filepath.Join(l.dir, name)
	check(errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755), exec.Command("sync").Run()))
	return dir
}

// build makes a release of source in a folder of www.
func (l *lab) build(source, name string) {
	must(build.Run(l.ctx, build.Options{Source: source, Out: filepath.Join(l.www, name)}))
}

func (l *lab) config(url, cacheDir string) loader.Config {
	return loader.Config{IndexURL: url, CacheDir: cacheDir, HTTPClient: l.cert.Client()}
}

// with runs work on a loader, and closes it.
func with(c loader.Config, work func(*loader.Loader)) {
	ld := must(loader.Open(c))
	defer ld.Close() // if work fails
	work(ld)
	check(ld.Close())
}

// goBuild compiles a package of the module.
func (l *lab) goBuild(pkg string, flags ...string) string {
	out := filepath.Join(l.dir, filepath.Base(pkg)+".bin")
	l.exec(testenv.ModuleRoot(), "go", slices.Concat([]string{"build", "-o", out}, flags, []string{pkg})...)
	return out
}

// prefetch runs the real command.
func (l *lab) prefetch(url, cacheDir string) sample {
	if l.satchel == "" {
		l.satchel = l.goBuild("./cmd/satchel")
	}
	return l.exec(l.dir, l.satchel, "prefetch", "--index", url, "--cache", cacheDir, "--all")
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// exec runs a program and measures it.
func (l *lab) exec(dir, program string, args ...string) sample {
	return must(measure(l.command(l.ctx, dir, program, args...), 20*time.Millisecond))
}

func (l *lab) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if program != "go" {
		cmd.Env = append(os.Environ(), "SSL_CERT_FILE="+l.cert.CertFile, "SSL_CERT_DIR="+l.www, "no_proxy=127.0.0.1")
	}
	return cmd
}

// measure runs a command. It reads the peak memory from /proc at intervals, because the
// figure that wait gives includes the parent's.
func measure(cmd *exec.Cmd, interval time.Duration) (s sample, err error) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return s, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for ticks := time.Tick(interval); ; {
		select {
		case err := <-done:
			s.time, s.output = time.Since(start), output.String()
			if err != nil {
				return s, fmt.Errorf("%s: %w\n%.2000s", cmd.Path, err, s.output)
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
