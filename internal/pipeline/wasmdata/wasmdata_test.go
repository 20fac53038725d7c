package wasmdata

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// linked returns a program that embeds some bytes.
func linked(t *testing.T, embedded []byte) []byte {
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", "out.wasm")
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	cmd.Dir = sample.Tree(t, sample.Files{
		"go.mod": "module example.com/game\ngo 1.26\n", "data": string(embedded),
		"main.go": "package main\nimport _ \"embed\"\n//go:embed data\nvar data string\nfunc main() { println(data) }\n",
	})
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
