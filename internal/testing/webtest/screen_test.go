//go:build !js

package webtest

import (
	"bytes"
	"image/png"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestThePageIsNeverBlank(t *testing.T) {
	b, out := browser.Start(t, browser.Options{WebGL: true}), t.TempDir()
	files := sample.Files{"early/font": sample.Noise(1, 1e6), "late/level": sample.Noise(2, 3e6)}
	_, err := web.Build(t.Context(), web.Options{Package: "testdata/ported", Out: out, Content: contentOf(t, t.TempDir(), files)})
	sample.Must(t, err)

	t.Run("TheLoadingScreenStaysUntilTheFirstFrame", func(t *testing.T) {
		host, tab := hostOf(t, out), b.NewTab(t)
		pathOf := func(concept string) string {
			return "content/" + release.Object{SHA256: release.Sum([]byte(files[concept]))}.File().Path
		}
		font, level := host.Hold(pathOf("early/font"), 5e5), host.Hold(pathOf("late/level"), 1e6)
		browser.Run(tab, chromedp.EmulateViewport(480, 270))
		tab.Go(host.URL("index.html"))
		tab.Await(`document.body.innerText.includes("content… 0.5 MB")`)
		font.Release()
		tab.Await(`document.body.innerText.includes("content… 2.0 MB") && document.querySelector("progress").value.toFixed(2) == 0.5`)
		saveScreenshot(t, "content", tab.Screenshot())
		level.Release()
		tab.Await(`!document.getElementById("satchel-loading")`)
		shot, err := png.Decode(bytes.NewReader(tab.Screenshot()))
		sample.Must(t, err)
		if r, g, _, _ := shot.At(240, 135).RGBA(); r != 0 || g != 0xffff {
			t.Errorf("behind the loading screen was %v", shot.At(240, 135))
		}
		tab.Await(savedForOffline)
	})

	t.Run("BlankFramesCountOnlyOnceTheHostHasAnswered", func(t *testing.T) {
		host, tab := hostOf(t, out), b.NewTab(t)
		head := loadertest.NewGate(-1)
		host.Always("content/live.json", head.Fault())
		// No request gives up, however slow the machine, and the screen's own ticks measure the wait.
		tab.OnEveryPage(`AbortController.prototype.abort = () => {};
			var ticks = 0;
			const repeat = setInterval;
			globalThis.setInterval = (tick, interval) => repeat(() => (ticks++, tick()), interval);`)
		browser.Run(tab, chromedp.EmulateViewport(480, 270))
		tab.Go(host.URL("index.html") + "?blank")
		tab.AwaitConsole("blank frames are drawn")
		const isGone = `!document.getElementById("satchel-loading")`
		tab.Await(`ticks >= (globalThis.enough ??= ticks + 10) || ` + isGone)
		if browser.Eval[bool](tab, isGone) {
			t.Error("the loading screen has given way to a blank frame")
		}
		head.Release()
		tab.Await(isGone)
		tab.Await(savedForOffline)
	})

	t.Run("AMissingWebGL2IsNamed", func(t *testing.T) {
		tab := b.NewTab(t)
		tab.OnEveryPage(`HTMLCanvasElement.prototype.getContext = () => null`)
		browser.Run(tab, chromedp.EmulateViewport(480, 270))
		tab.Go(hostOf(t, out).URL("index.html"))
		tab.AwaitConsole("webgl2")
		tab.Await(`document.querySelector("[data-state=failed]")?.innerText.includes("This game needs WebGL 2")`)
		saveScreenshot(t, "no-webgl", tab.Screenshot())
	})
}
