package devserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestABrowserGameOnAnotherOriginFollows(t *testing.T) {
	tab := browser.Start(t, browser.Options{}).NewTab(t)
	r := newRig(t, sample.Files{"title.txt": "first"})
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	sample.Must(t, err)
	glue, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "wasm", "wasm_exec.js"))
	sample.Must(t, err)
	site := sample.Tree(t, sample.Files{"glue.js": string(glue), "index.html": fmt.Sprintf(`<script src="glue.js"></script><script>
		const go = new Go();
		go.argv = ['game', %q];
		WebAssembly.instantiateStreaming(fetch('game.wasm'), go.importObject).then((wasm) => go.run(wasm.instance));
	</script>`, r.url(devserver.HeadPath))})
	compile := exec.Command("go", "build", "-o", filepath.Join(site, "game.wasm"), "./testdata/game")
	compile.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	host := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer host.Close()

	tab.Go(host.URL)
	tab.Await(`document.title == 'first'`)
	r.save("title.txt", "second")
	tab.Await(`document.title == 'second'`)
	r.stop()
	r.save("title.txt", "third")
	r.start()
	tab.Await(`document.title == 'third'`)
	tab.Close()
}
