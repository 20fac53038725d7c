package inspector_test

import (
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

// ask posts the body if there is one.
func ask(t *testing.T, url, body string, header ...string) (status int, answer string) {
	req, err := http.NewRequest(http.MethodGet, url, strings.NewReader(body))
	sample.Must(t, err)
	if body != "" {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	sample.Must(t, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	sample.Must(t, err)
	return resp.StatusCode, string(data)
}

func goOffline(address string) string {
	return fmt.Sprintf(`{"address": %q, "switch": "offline", "value": "on"}`, address)
}

func TestOnlyTheInspectorsOwnOriginSwitchesAGame(t *testing.T) {
	url := serve(t, devserver.Options{Source: t.TempDir(), Hosts: []string{"studio.test"}, Origins: []string{"https://game.test"}}, inspector.Options{})
	l, con := play(t, url, loader.Config{}, console.Config{})
	for _, header := range [][]string{
		{"Host", "studio.test"}, {"Host", "localhost.other.test"}, {"Origin", "https://game.test"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}, {"Content-Type", "text/plain"},
	} {
		if status, _ := ask(t, url+"/api/game", goOffline(con.Addr()), header...); status/100 != 4 || l.Stats().Offline {
			t.Fatalf("with %v the status is %d", header, status)
		}
	}
	if status, _ := ask(t, url, "", "Host", "studio.test"); status != http.StatusMisdirectedRequest {
		t.Errorf("the page under another name has status %d", status)
	}
	if status, answer := ask(t, url+"/api/game", goOffline(con.Addr()), "Origin", url, "Sec-Fetch-Site", "same-origin"); !l.Stats().Offline {
		t.Errorf("the page's own request got %d %s", status, answer)
	}
}

func TestAGameOnTCPIsReachedOnlyIfItWasNamed(t *testing.T) {
	const token = "a token for this test"
	plain := serve(t, devserver.Options{Source: t.TempDir()}, inspector.Options{Token: token})
	l, con := play(t, plain, loader.Config{}, console.Config{TCP: "127.0.0.1:0", Token: token})
	if status, _ := ask(t, plain+"/api/game", goOffline(con.Addr())); status != http.StatusBadGateway || l.Stats().Offline {
		t.Errorf("an address that was not offered got status %d", status)
	}
	wrong := serve(t, devserver.Options{Source: t.TempDir()}, inspector.Options{Game: con.Addr(), Token: "not the right token"})
	if _, answer := ask(t, wrong+"/api/games", ""); !strings.Contains(answer, "token") {
		t.Errorf("a wrong token gives %s", answer)
	}
	named := serve(t, devserver.Options{Source: t.TempDir()}, inspector.Options{Game: con.Addr(), Token: token})
	if status, answer := ask(t, named+"/api/game", goOffline(con.Addr())); !l.Stats().Offline {
		t.Errorf("the named game got %d %s", status, answer)
	}
}

func TestASearchFindsAConceptByThePathOfAnyOfItsFiles(t *testing.T) {
	source := sample.Tree(t, sample.Files{
		"satchel.toml":      "asset = [{ files = 'text/{language}/*' }, { files = 'old name.json', concept = 'text/game.json', when = { language = 'fr' } }]",
		"text/de/game.json": "1", "text/pt_BR/game.json": "1", "old name.json": "1", "text/de/other.json": "1",
	})
	url := serve(t, devserver.Options{Source: source}, inspector.Options{})
	for _, query := range []string{
		"text/de/game.json", "text/pt_BR/game.json", "old name.json", `text\de\game.json`, "./text/de/game.json", "text/{language}/game",
		filepath.Base(source) + "/text/de/game.json", `"` + filepath.Join(source, "text", "de", "game.json") + `"`,
	} {
		_, answer := ask(t, url+"/api/concepts?offset=0&limit=9&q="+neturl.QueryEscape(query), "")
		if !strings.HasPrefix(answer, `{"total":1,"rows":[{"name":"text/game.json"`) {
			t.Errorf("%s finds %.80s", query, answer)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	const svg = `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`
	url := serve(t, devserver.Options{Source: sample.Tree(t, sample.Files{"a.svg": svg})}, inspector.Options{})
	for path, want := range map[string]int{
		"/api/concepts?offset=-1&limit=1":      http.StatusBadRequest,
		"/api/concepts?offset=0&limit=1000000": http.StatusBadRequest,
		"/api/concepts?offset=9&limit=1":       http.StatusOK,
		"/api/concept?name=b":                  http.StatusNotFound,
		"/page/..%2finspector.go":              http.StatusNotFound,

		"/api/thumbnail?name=a.svg&sha256=" + release.Sum([]byte(svg)).String(): http.StatusUnprocessableEntity,
	} {
		if status, answer := ask(t, url+path, ""); status != want {
			t.Errorf("%s got %d %s", path, status, answer)
		}
	}
	if status, _ := ask(t, url+"/api/game", `{"switch": "push", "value": "x"}`); status != http.StatusBadRequest {
		t.Errorf("an unknown switch got status %d", status)
	}
}
