package wasmdata

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// linked returns a program that embeds some bytes.
func linked(t *testing.T, embedded []byte) []byte {
	return compile(t, sample.Files{
		"data":    string(embedded),
		"main.go": "package main\nimport _ \"embed\"\n//go:embed data\nvar data string\nfunc main() { println(data) }\n",
	})
}

func compile(t *testing.T, files sample.Files) []byte {
	files["go.mod"] = "module example.com/game\ngo 1.26\n"
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", "out.wasm")
	cmd.Dir, cmd.Env = sample.Tree(t, files), append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	program, err := os.ReadFile(filepath.Join(cmd.Dir, "out.wasm"))
	sample.Must(t, err)
	return program
}

// hashMemory instantiates the program at a path, with imports that do nothing, and hashes its memory.
const hashMemory = `(async () => {
	const imports = {gojs: new Proxy({}, {get: () => () => {}})};
	const {instance} = await WebAssembly.instantiate(await (await fetch(%q)).arrayBuffer(), imports);
	return new Uint8Array(await crypto.subtle.digest("SHA-256", instance.exports.mem.buffer)).join();
})()`

func TestACompactedProgramStartsWithTheSameMemory(t *testing.T) {
	tab := browser.Start(t, browser.Options{}).NewTab(t)
	host := loadertest.NewOrigin()
	defer host.Close()
	host.Put("index.html", []byte("<!doctype html>"))
	tab.Go(host.URL("index.html"))
	for name, embedded := range map[string][]byte{
		"plain":                          []byte("text"),
		"more gaps than a browser takes": bytes.Repeat(append(make([]byte, minGap), 1), maxSegments+1),
	} {
		program := linked(t, embedded)
		compacted := Compact(program)
		host.Put("before", program)
		host.Put("after", compacted)
		before, after := browser.Eval[string](tab, fmt.Sprintf(hashMemory, "before")), browser.Eval[string](tab, fmt.Sprintf(hashMemory, "after"))
		if before != after || before == "" {
			t.Errorf("%s: the memory's hash was %s, and is %s", name, before, after)
		}
		if len(compacted) >= len(program) {
			t.Errorf("%s: %d bytes became %d; has the linker's table changed?", name, len(program), len(compacted))
		}
	}
}

func TestACompactedProgramGivesTheSameResult(t *testing.T) {
	b, program := browser.Start(t, browser.Options{}), compile(t, sample.Read(t, "testdata/paths"))
	root, err := exec.Command("go", "env", "GOROOT").Output()
	sample.Must(t, err)
	host := loadertest.NewOrigin()
	defer host.Close()
	host.ServeFS(os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm")))
	host.Put("index.html", []byte(`<link rel="icon" href="data:,"><script src="wasm_exec.js"></script><script type="module">
		const go = new Go(), program = await (await fetch("program")).arrayBuffer();
		go.run((await WebAssembly.instantiate(program, go.importObject)).instance);</script>`))
	resultOf := func(program []byte) string {
		host.Put("program", program)
		tab := b.NewTab(t)
		tab.Go(host.URL("index.html"))
		tab.AwaitConsole("result ")
		return tab.Console()[0]
	}
	host.Always("program", loadertest.Header("Cache-Control", "no-store"))
	if before, after := resultOf(program), resultOf(Compact(program)); before != after {
		t.Errorf("%s became %s", before, after)
	}
}

func TestGosFunctionsHaveTheExpectedForm(t *testing.T) {
	m, _ := parse(linked(t, nil))
	r, shortened, returning := reader{rest: m.find(codeSection).content}, 0, 0
	count := r.number()
	for i := range count {
		_, code, ok := decode(r.take(r.number()))
		if !ok {
			t.Fatalf("function %d has an unknown instruction", i)
		}
		if len(jumpDirectly(slices.Clone(code))) < len(code) {
			shortened++
		}
		if len(returnInPlace(code)) > len(code) {
			returning++
		}
	}
	if shortened < count/2 || returning < count/2 {
		t.Errorf("of %d functions, %d jump directly and %d return in place", count, shortened, returning)
	}
}

func TestTheLinkersListOfFunctionsIsFound(t *testing.T) {
	m, _ := parse(linked(t, nil))
	memory, _ := initialMemory(m.find(dataSection))
	if l, ok := findFunctions(memory); !ok || l.count < 500 {
		t.Errorf("found %+v: %t", l, ok)
	}
}

func TestWhatIsNotUnderstoodIsLeftAlone(t *testing.T) {
	program := linked(t, nil)
	for i, other := range [][]byte{nil, []byte("text"), []byte(header), program[:len(program)/2], Compact(program)} {
		if !bytes.Equal(Compact(other), other) {
			t.Errorf("case %d was changed", i)
		}
	}
}
