//go:build !js

package webtest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestInFirefox(t *testing.T) {
	const quotaTest = "TestStoreRecoversFromAFullQuota"
	for _, c := range []struct {
		name, query, passed string
		prefs               map[string]any
	}{
		{name: "TheWebAssemblyTestsPass", passed: "TestStoreConforms"},
		{
			name: "AFullQuotaIsErrDiskFullUntilThereIsRoom", query: "&arg=-small-quota&arg=-test.run=" + quotaTest, passed: quotaTest,
			prefs: map[string]any{"dom.quotaManager.temporaryStorage.fixedLimit": 16_000}, // in KiB
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			page, _ := servePage(t)
			firefox := browser.StartFirefox(t, page+"?arg=-test.v"+c.query, c.prefs)
			firefox.AwaitConsole("exit code")
			if output := firefox.Output(); !strings.Contains(output, "exit code 0") || !strings.Contains(output, "--- PASS: "+c.passed) {
				t.Error(output)
			}
		})
	}
}

func TestInFirefoxTheGameStartsIsPatchedAndStartsOffline(t *testing.T) {
	browser.Require(t)
	old, now := editionOf(t, 0), editionOf(t, 1)
	host, control := hostOf(t, old.dir), loadertest.NewOrigin()
	defer control.Close()
	// The test cannot run scripts in Firefox, so this page visits the game whenever a gate lets it.
	host.Put("visits.html", fmt.Appendf(nil, `<body><script type="module">
		for (let visit = 0; ; visit++) {
			await fetch(%q + visit, { mode: "no-cors" });
			const frame = Object.assign(document.createElement("iframe"), { src: "index.html%s" });
			await new Promise((loaded) => document.body.replaceChildren(Object.assign(frame, { onload: loaded })));
			while (!await frame.contentWindow.eval(%q)) await new Promise((later) => setTimeout(later, 50));
			console.log("saved " + visit);
		}</script>`, control.URL(""), newsQuery, `!document.getElementById("satchel-loading") && `+isSavedAlone))
	update, offline, end := control.Hold("1", -1), control.Hold("2", -1), control.Hold("3", -1)
	defer end.Release()

	firefox := browser.StartFirefox(t, host.URL("visits.html"), nil)
	old.runsIn(firefox)
	firefox.AwaitConsole("saved 0")

	host.ServeFS(os.DirFS(now.dir))
	update.Release()
	now.runsIn(firefox)
	firefox.AwaitConsole("saved 1")
	if sent := now.piecesSent(host); sent > 0 {
		t.Errorf("%d bytes of the program were sent in place of a patch", sent)
	}

	host.Down()
	offline.Release()
	now.runsIn(firefox)
}
