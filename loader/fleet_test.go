//go:build !js

package loader_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// TestBotProcess is a bot for the tests below, which run it as a process.
func TestBotProcess(t *testing.T) {
	url := os.Getenv("BOT_URL")
	if url == "" {
		t.Skip("other tests run this one as a process")
	}
	quota, err := strconv.ParseInt(os.Getenv("BOT_QUOTA"), 10, 64)
	is(t, err, nil)
	l, err := loader.Open(loader.Config{IndexURL: url, CacheDir: os.Getenv("BOT_CACHE"), Quota: quota})
	is(t, err, nil)
	is(t, l.Refresh(t.Context()), nil)
	fetch, content := l.Prefetch, loader.Everything()
	if concept := os.Getenv("BOT_KEEPS"); concept != "" {
		fetch, content = l.Keep, loader.Concepts(concept)
	}
	err = fetch(content).Wait(t.Context())
	if os.Getenv("BOT_MAY_NOT_FIT") != "" && errors.Is(err, loader.ErrDiskFull) {
		err = nil
	}
	if os.Getenv("BOT_COLLECTS") != "" && err == nil {
		_, err = l.Collect(t.Context())
	}
	is(t, errors.Join(err, l.Close()), nil)
}

// bot runs a bot on the world's cache.
func (w *world) bot(env ...string) error {
	cmd := exec.CommandContext(w.ctx, os.Args[0], "-test.run=^TestBotProcess$")
	cmd.Env = append(append(os.Environ(), env...), "BOT_URL="+w.config.IndexURL, "BOT_CACHE="+w.config.CacheDir, fmt.Sprint("BOT_QUOTA=", w.config.Quota))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("a bot: %w\n%s", err, out)
	}
	return nil
}

// runBots runs bots side by side on the world's cache. They keep a concept or, with "", prefetch everything.
func (w *world) runBots(count int, keeps string) {
	w.Helper()
	results := make(chan error, count)
	for range count {
		go func() { results <- w.bot("BOT_KEEPS=" + keeps) }()
	}
	var err error
	for range count {
		err = errors.Join(err, <-results)
	}
	w.must(err)
}

func TestABotOnAnOlderReleaseSparesWhatIsKeptOfTheNewer(t *testing.T) {
	w, content := newWorld(t), files{"kept/a": []byte("old"), "kept/b": []byte("b")}
	for i := range uint64(3) {
		content[fmt.Sprint(i)] = noise(i, 400_000)
	}
	w.publish(content)
	w.config.Quota = 1 << 20
	older := w.open()
	w.must(older.Prefetch(loader.Concepts("kept/b")).Wait(w.ctx)) // it commits, so the bot starts from this index
	newer := noise(9, 400_000)
	w.publish(files{"kept/a": newer, "kept/b": []byte("b")})
	w.runBots(1, "kept/a")

	w.must(older.Keep(loader.Concepts("kept/b")).Wait(w.ctx))
	w.wantAll(older, content)
	w.must(older.Close())
	w.config.Offline = true
	w.want(w.start(), "kept/a", newer)
}

func TestBotsUpdateSideBySideUnderAQuotaThatFitsOneRelease(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), files{}
	for i := range uint64(6) {
		content[fmt.Sprint(i)] = noise(i, 3<<20)
	}
	w.publish(content)
	w.config.Quota = 20 << 20
	w.runBots(1, "")
	for name, data := range content {
		content[name] = inserted(data, 1000, 100)
	}
	w.publish(content)
	w.runBots(3, "")
	w.config.Offline = true
	l := w.start()
	w.wantAll(l, content)
	w.wantWithinQuota(l)
}
