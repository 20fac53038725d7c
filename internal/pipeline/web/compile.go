package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/pipeline/wasmdata"
)

// smallTag builds the loader without net/http.
const smallTag = "satchel_small"

// withoutInlining returns flags that turn inlining off in the loader, which spends most of its time waiting for
// the network and storage. That makes the download smaller. What decodes and parses is compiled as usual.
func withoutInlining() (flags []string) {
	const module = "github.com/satchel/satchel/"
	for _, name := range []string{"loader", "cache", "transport", "internal/store/...", "internal/client/...", "internal/format/release", "internal/format/locale"} {
		flags = append(flags, "-gcflags="+module+name+"=-l")
	}
	return append(flags, "-gcflags="+module+"internal/client/webimage=", "-gcflags="+module+"internal/client/derived=")
}

// A program is a compiled game.
type program struct {
	importPath string
	dir        string // of the package
	small      bool   // it was built with smallTag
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
	defaults, err := tool.run(ctx, "env", "GOFLAGS")
	if err != nil {
		return nil, err
	}
	tags := strings.Join(append(valuesOf("tags", defaults), o.Tags...), ",")
	list, err := tool.run(ctx, "list", "-tags="+tags, "-f", "{{.Name}} {{.ImportPath}} {{.Dir}}", "--", target)
	if err != nil && tool.dir == "" {
		return nil, fmt.Errorf("there is no folder %s, and as an import path: %w", target, err)
	}
	if err != nil {
		return nil, err
	}
	list, isMain := strings.CutPrefix(list, "main ")
	importPath, dir, _ := strings.Cut(list, " ")
	if !isMain || strings.Contains(list, "\n") {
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
		_, err := tool.run(ctx, slices.Concat([]string{"build", "-trimpath", "-buildvcs=false"}, withoutInlining(),
			linkerFlags(defaults, o.LinkerFlags), []string{"-tags=" + tags, "-o", output, "--", target})...)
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
	return &program{importPath, dir, small, wasmdata.Compact(wasm), glue}, errors.Join(wasmErr, glueErr)
}

// goFlag matches one flag of GOFLAGS, which quotes may surround.
var goFlag = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

// valuesOf returns the values that GOFLAGS gives a flag. The same flag on the command line would replace them.
func valuesOf(name, goFlags string) (values []string) {
	for _, match := range goFlag.FindAllStringSubmatch(goFlags, -1) {
		if value, ok := strings.CutPrefix(strings.TrimLeft(cmp.Or(match[1:]...), "-"), name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// linkerFlags adds ours to each -ldflags of GOFLAGS. The go command takes the last whose pattern matches.
func linkerFlags(goFlags, more string) (flags []string) {
	for _, value := range append([]string{""}, valuesOf("ldflags", goFlags)...) {
		pattern := ""
		if !strings.HasPrefix(value, "-") {
			pattern = value[:strings.Index(value, "=")+1]
		}
		flags = append(flags, "-ldflags="+pattern+"-s -w "+value[len(pattern):]+" "+more)
	}
	return flags
}
