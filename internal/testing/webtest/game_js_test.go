package webtest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"syscall/js"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/loader"
)

func TestMain(m *testing.M) {
	if !jsbridge.Property("document").Truthy() {
		fmt.Println("these tests need a browser: run them without GOOS=js")
		return
	}
	if slices.Contains(os.Args, "game") {
		js.Global().Set("obey", js.FuncOf(new(game).obey))
		select {}
	}
	m.Run()
}

type game struct {
	*loader.Loader
	log bytes.Buffer
}

var typedErrors = map[string]error{
	"offline": loader.ErrOffline, "full": loader.ErrDiskFull, "newer": cache.ErrNewerFormat,
}

// obey takes a command and a function to pass the reply to, both in JSON.
func (g *game) obey(_ js.Value, args []js.Value) any {
	go func() {
		var c command
		var r reply
		err := json.Unmarshal([]byte(args[0].String()), &c)
		if err == nil {
			err = g.do(context.Background(), c, &r)
		}
		if err != nil {
			r.Err = err.Error()
		}
		for name, typed := range typedErrors {
			if errors.Is(err, typed) {
				r.Is = append(r.Is, name)
			}
		}
		r.Warning = g.log.String()
		text, _ := json.Marshal(r)
		args[1].Invoke(string(text))
	}()
	return nil
}

func (g *game) do(ctx context.Context, c command, r *reply) (err error) {
	switch c.Do {
	case "open":
		g.Loader, err = loader.Open(loader.Config{
			IndexURL: c.Index, CacheDir: "game", StallTimeout: time.Minute,
			Logger: slog.New(slog.NewTextHandler(&g.log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		})
	case "sum":
		var data []byte
		data, err = g.Bytes(ctx, c.Concept)
		r.Text = fmt.Sprintf("%x", sha256.Sum256(data))
	case "start":
		var config []byte
		config, err = g.Bytes(ctx, "config")
		if string(config) == "bad" {
			panic("a bad configuration")
		}
		r.Text = string(config)
	case "reject":
		current, _ := g.Index()
		err = g.RejectIndex(ctx, current.ID)
	case "read":
		r.Text, err = g.readAt(ctx, c.Concept, c.Offset)
	case "stream":
		r.Text, err = g.readAt(ctx, c.Concept, c.Offset, loader.Stream)
	case "path":
		r.Text, _, err = g.Path(ctx, c.Concept)
	case "prefetch":
		err = g.Prefetch(loader.Everything()).Wait(ctx)
	case "unlock":
		err = g.Unlock(ctx, c.Key)
	case "keep":
		err = g.Keep(loader.Everything()).Wait(ctx)
	case "unkeep":
		err = g.Unkeep(ctx, loader.Everything())
	case "kept":
		var kept loader.Content
		kept, err = g.Kept(ctx)
		r.Text = fmt.Sprint(kept.All)
	case "refresh":
		err = g.Refresh(ctx)
	case "clear":
		_, err = g.Clear(ctx)
	case "usage":
		var u loader.Usage
		u, err = g.Usage(ctx)
		r.Number = float64(u.Objects)
		r.Text = fmt.Sprint(u.PartialBytes)
	case "volatile":
		r.Text = fmt.Sprint(g.Stats().Volatile)
	case "memory":
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		r.Number = float64(m.HeapSys)
	case "loop":
		r.Number, err = g.loop()
	default:
		err = fmt.Errorf("unknown command %q", c.Do)
	}
	return err
}

func (g *game) readAt(ctx context.Context, concept string, offset int64, options ...loader.Option) (string, error) {
	f, err := g.Open(ctx, concept, options...)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return "", err
	}
	data := make([]byte, 32)
	_, err = io.ReadFull(f, data)
	return fmt.Sprintf("%x", data), err
}

var (
	wholeFile = loader.DecodeFunc(io.ReadAll)
	openFile  = loader.NewDecoder(loader.Phases[io.ReaderAt, io.ReaderAt]{
		Decode: func(s *loader.Source) (io.ReaderAt, error) { return s.Retain(), nil },
	})
)

// loop makes every call that is meant for the game loop inside JavaScript callbacks,
// where one that waited for the browser would hang the page, while the loader is
// busy with storage. It returns the number of ticks.
func (g *game) loop() (ticks float64, err error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		for ctx.Err() == nil {
			_, _ = g.Collect(ctx)
			_, _ = g.Usage(ctx)
			_ = g.Refresh(ctx)
			_, _ = g.Remove(ctx, loader.Concepts("level/b"))
			pace.EndTask()
		}
	}()
	const rounds = 12
	round, done := 0, make(chan error, 1)
	scope, prefetch := g.NewScope(loader.Follow), g.Keep(loader.Everything())
	var tick js.Func
	tick = js.FuncOf(func(js.Value, []js.Value) any {
		ticks++
		text, stream := loader.Load(scope, "level/b", wholeFile), loader.Load(scope, "level/big", openFile)
		g.Update(2 * time.Millisecond)
		g.tinker(int(ticks), scope, prefetch)
		_, hasText := text.Get()
		if file, ok := stream.Get(); ok && hasText {
			go func() { _, _ = file.ReadAt(make([]byte, 1<<20), 1<<19) }()
			runtime.Gosched() // so that the scope closes in the middle of that read
			text.Release()
			scope.Close()
			g.Update(time.Second)
			prefetch.Cancel()
			scope, prefetch = g.NewScope(loader.Follow), g.Prefetch(loader.Everything())
			round++
		}
		if err := scope.Err(); err != nil || round == rounds {
			done <- err
		} else {
			js.Global().Call("setTimeout", tick)
		}
		return nil
	})
	defer tick.Release()
	js.Global().Call("setTimeout", tick)
	err = <-done
	return ticks, err
}

func (g *game) tinker(tick int, scope *loader.Scope, prefetch *loader.Prefetch) {
	_ = g.SetProfile(loader.Profile{Language: []string{"en", "de"}[tick/16%2]})
	_ = g.Activate("none")
	g.SetBandwidth(0)
	g.SetOffline(false)
	g.PauseBackground(tick%2 == 0)
	scope.Focus([]string{"level/b", "level/big"}, []string{"level/a"})
	scope.Retry()
	prefetch.Pause()
	prefetch.Resume()
	_, _ = g.Index()
	_, _ = g.PendingIndex()
	_, _ = scope.Progress()
	_, _, _, _, _, _ = g.Stats(), g.Spare(), g.Variable("arm"), g.Profile(), prefetch.Progress(), g.FS()
}
