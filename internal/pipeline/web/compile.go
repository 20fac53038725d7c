package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/pipeline/wasmdata"
)

// smallTag builds the loader without net/http.
const smallTag = "satchel_small"

// withoutInlining returns flags that turn inlining off in the packages that spend their time
// waiting for the network and storage. That makes the download smaller. The packages that a game
// calls in every tick, and those that hash, decompress and parse, are compiled as usual.
func withoutInlining() (flags []string) {
	const module = "github.com/satchel/satchel/"
	for _, name := range []string{"transport", "internal/client/indexes", "internal/client/download", "internal/client/locate", "internal/client/retention"} {
		flags = append(flags, "-gcflags="+module+name+"=-l")
	}
	return flags
}

// A program is a compiled game.
type program struct {
	importPath string
	small      bool // it was built with smallTag
	wasm       []byte
	glue       []byte // the wasm_exec.js of the Go that compiled it
}

// A goTool runs the go command for the browser, in a folder.
type goTool struct{ dir string }

// run returns the command's output. Its error holds the command's messages.
func (g goTool) run(ctx context.Context, args ...string) (string, error) {
	var messages bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = g.dir, &messages
	cmd.Env = append(cmd.Environ(), "GOOS=js", "GOARCH=wasm", "CGO_ENABLED=0")
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("the go command is not on PATH: install Go from https://go.dev/dl")
	case err != nil && messages.Len() > 0:
		return "", fmt.Errorf("the game does not compile for the browser:\n%s", bytes.TrimSpace(messages.Bytes()))
	}
	return strings.TrimSpace(string(out)), err
}

func compile(ctx context.Context, o Options) (*program, error) {
	// Going to the package's folder lets it be in any module.
	tool, target := goTool{}, o.Package
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		tool.dir, target = target, "."
	}
	tags, err := tool.tags(ctx, o.Tags)
	if err != nil {
		return nil, err
	}
	list, err := tool.run(ctx, "list", "-tags="+tags, "-f", "{{.Name}} {{.ImportPath}}", "--", target)
	if err != nil && tool.dir == "" {
		return nil, fmt.Errorf("there is no folder %s, and as an import path: %w", target, err)
	}
	if err != nil {
		return nil, err
	}
	importPath, isMain := strings.CutPrefix(list, "main ")
	if !isMain || strings.Contains(importPath, "\n") {
		return nil, fmt.Errorf("%s is not one main package: name the folder that holds the game's func main", o.Package)
	}

	temp, err := os.MkdirTemp("", "satchel-web-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)
	output := filepath.Join(temp, "game.wasm")
	// With no paths and no commit in it, the same code gives the same program, and a
	// returning player need not download it again.
	build := func(tags string) error {
		args := append([]string{"build", "-trimpath", "-buildvcs=false"}, withoutInlining()...)
		_, err := tool.run(ctx, append(args, "-ldflags=-s -w "+o.LinkerFlags, "-tags="+tags, "-o", output, "--", target)...)
		return err
	}
	// The tag only takes fields away, so a game that compiles with it does not need them.
	small := build(smallTag+","+tags) == nil
	if !small {
		if err := build(tags); err != nil {
			return nil, err
		}
	}
	root, err := tool.run(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	wasm, wasmErr := os.ReadFile(output)
	glue, glueErr := os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	return &program{importPath, small, wasmdata.Compact(wasm), glue}, errors.Join(wasmErr, glueErr)
}

// tags adds the tags in GOFLAGS, which a flag on the command line would replace.
func (g goTool) tags(ctx context.Context, tags []string) (string, error) {
	flags, err := g.run(ctx, "env", "GOFLAGS")
	for flag := range strings.FieldsSeq(flags) {
		if list, ok := strings.CutPrefix(strings.TrimLeft(flag, "-"), "tags="); ok {
			tags = append(tags, list)
		}
	}
	return strings.Join(tags, ","), err
}
