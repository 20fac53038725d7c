package devcmd

import (
	"bufio"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func isolateCache(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
}

// start runs the verb until the test ends. Its result reads on to the next line of
// messages that has some text, and returns what follows that.
func start(t *testing.T, args ...string) (after func(text string) string) {
	isolateCache(t)
	cmd, done := devVerb(), make(chan error)
	messages, stderr, err := os.Pipe()
	sample.Must(t, err)
	cmd.SetArgs(append(args, "--addr", "127.0.0.1:0"))
	cmd.SetErr(stderr)
	go func() {
		err := cmd.ExecuteContext(t.Context())
		_ = stderr.Close()
		done <- err
	}()
	t.Cleanup(func() {
		sample.Must(t, <-done)
		_ = messages.Close()
	})
	return skim(t, messages)
}

func skim(t *testing.T, messages io.Reader) (after func(text string) string) {
	lines := bufio.NewScanner(messages)
	return func(text string) string {
		for lines.Scan() {
			if _, rest, ok := strings.Cut(lines.Text(), text); ok {
				return rest
			}
		}
		t.Fatalf("it never said %q", text)
		return ""
	}
}

func wantBytes(t *testing.T, url string, want sample.Files) {
	t.Helper()
	l, err := loader.Open(loader.Config{IndexURL: url})
	sample.Must(t, err)
	defer l.Close()
	for concept, content := range want {
		if got, err := l.Bytes(t.Context(), concept); string(got) != content {
			t.Errorf("%s is %.40q, %v", concept, got, err)
		}
	}
}

func TestDevServesAFolderAndReportsEachSave(t *testing.T) {
	source := sample.Tree(t, sample.Files{"a.json": "[1]"})
	after := start(t, source)
	url := after("The index URL is ")
	resp, err := http.Get(after("The inspector is at "))
	sample.Must(t, err)
	defer resp.Body.Close()
	if page, _ := io.ReadAll(resp.Body); !strings.Contains(string(page), "<title>Satchel") {
		t.Errorf("the front page is %.80q", page)
	}
	sample.Write(t, source, sample.Files{"a.json": "[2"})
	after("a.json: the JSON is broken")
	wantBytes(t, url, sample.Files{"a.json": "[1]"})
	sample.Write(t, source, sample.Files{"a.json": "[2]"})
	after("updated a.json")
	after("no problems are left")
	wantBytes(t, url, sample.Files{"a.json": "[2]"})
}

func TestDevOpensALockedBundleOfItsBaseWithTheKey(t *testing.T) {
	out, secret := t.TempDir(), seal.Secret{1}
	paid := sample.Files{"satchel.toml": "bundle = [{name = 'paid', locked = true}]", "paid/a": "theirs", "paid/b": sample.Text(1, 5000)}
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, paid), Out: out, BundleKeys: map[string]seal.Secret{"paid": secret}})
	sample.Must(t, err)
	key := filepath.Join(sample.Tree(t, sample.Files{"key": secret.Text()}), "key")
	url := start(t, sample.Tree(t, sample.Files{"paid/a": "mine"}), "--base", out, "--key", "paid="+key)("The index URL is ")
	wantBytes(t, url, sample.Files{"paid/a": "mine", "paid/b": paid["paid/b"]})
	l, err := loader.Open(loader.Config{IndexURL: url})
	sample.Must(t, err)
	defer l.Close()
	sample.Must(t, l.Unlock(t.Context(), secret.Text()))
}

func TestDevLiesOverAReleaseOnAHost(t *testing.T) {
	out, large := t.TempDir(), sample.Noise(1, 9<<20)
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"a": "theirs", "b": large}), Out: out, Channel: "qa"})
	sample.Must(t, err)
	host := testenv.NginxFor(t, testenv.NginxOptions{Root: out})
	after := start(t, sample.Tree(t, sample.Files{"a": "mine"}), "--base", host.URL+"/qa.json", "--poll")
	wantBytes(t, after("The index URL is "), sample.Files{"a": "mine", "b": large})
}

// everywhere is a loopback listener that claims to be on every interface.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8080} }

func TestAWiderAddressServesContentButNotTheInspector(t *testing.T) {
	isolateCache(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sample.Must(t, err)
	messages, stderr := io.Pipe()
	d := &dev{options: devserver.Options{Source: sample.Tree(t, sample.Files{"a": "1"})}, log: log.New(stderr, "", 0)}
	done := make(chan error)
	go func() { done <- d.run(t.Context(), everywhere{listener}) }()
	t.Cleanup(func() { sample.Must(t, <-done) })
	after, public := skim(t, messages), "http://"+listener.Addr().String()+"/"
	after("warning: anyone")
	private := after("The inspector is at ")
	wantBytes(t, public+"live.json", sample.Files{"a": "1"})
	for url, want := range map[string]int{public: http.StatusNotFound, public + "api/summary": http.StatusNotFound, private + "api/summary": http.StatusOK} {
		resp, err := http.Get(url)
		sample.Must(t, err)
		_ = resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("%s has status %d", url, resp.StatusCode)
		}
	}
}

func TestBadArgumentsSayWhatToDo(t *testing.T) {
	isolateCache(t)
	source := sample.Tree(t, sample.Files{"a": "1"})
	for want, args := range map[string][]string{
		"not HOST:PORT":       {source, "--addr", "8080"},
		"not an origin":       {source, "--allow-origin", "*"},
		"of a --base":         {source, "--client-version", "1.0"},
		"--game names":        {source, "--token", "x"},
		"is not a folder":     {filepath.Join(source, "a")},
		"the source folder":   {filepath.Join(source, "missing")},
		`has no channel "liv`: {source, "--base", source},
	} {
		cmd := devVerb()
		cmd.SetArgs(append([]string{"--addr", "127.0.0.1:0"}, args...))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		sample.WantError(t, cmd.ExecuteContext(context.Background()), want)
	}
}
