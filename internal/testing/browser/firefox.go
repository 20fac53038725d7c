//go:build !js

package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// firefoxPrefs keep Firefox to loopback, and send each page's console to stdout.
var firefoxPrefs = map[string]any{
	"devtools.console.stdout.content": true,
	"dom.max_script_run_time":         0,

	"network.dns.disabled":                       true,
	"network.proxy.type":                         0,
	"network.trr.mode":                           5,
	"network.captive-portal-service.enabled":     false,
	"network.connectivity-service.enabled":       false,
	"services.settings.server":                   "data:,#remote-settings-dummy/v1",
	"app.normandy.enabled":                       false,
	"app.update.disabledForTesting":              true,
	"browser.aboutwelcome.enabled":               false,
	"browser.newtabpage.enabled":                 false,
	"browser.preonboarding.enabled":              false,
	"browser.region.network.url":                 "",
	"browser.safebrowsing.malware.enabled":       false,
	"browser.safebrowsing.phishing.enabled":      false,
	"browser.safebrowsing.update.enabled":        false,
	"browser.search.update":                      false,
	"browser.startup.homepage_override.mstone":   "ignore",
	"browser.topsites.contile.enabled":           false,
	"datareporting.healthreport.uploadEnabled":   false,
	"datareporting.policy.dataSubmissionEnabled": false,
	"datareporting.usage.uploadEnabled":          false,
	"dom.push.connection.enabled":                false,
	"extensions.getAddons.cache.enabled":         false,
	"extensions.systemAddon.update.enabled":      false,
	"extensions.update.enabled":                  false,
	"media.gmp-manager.updateEnabled":            false,
	"toolkit.telemetry.unified":                  false,
}

// A Firefox is a headless one that shows one page. It is heard through that page's console.
type Firefox struct {
	t      testing.TB
	lines  *bufio.Scanner
	output strings.Builder
}

// StartFirefox loads a page with a new profile and these preferences, until the test
// ends. It skips the test as [Require] does.
func StartFirefox(t testing.TB, url string, prefs map[string]any) *Firefox {
	t.Helper()
	program, profile := testenv.Program(t, "firefox-esr"), newFirefoxProfile(t, prefs)
	ctx, kill := context.WithTimeout(t.Context(), 2*Patience)
	t.Cleanup(kill)
	cmd := exec.CommandContext(ctx, program, "--headless", "--no-remote", "--profile", profile, url)
	// Without the second, Firefox ignores the preference for its remote settings.
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1", "MOZ_CRASHREPORTER_DISABLE=1")
	stdout, err := cmd.StdoutPipe()
	sample.Must(t, err)
	cmd.Stderr = cmd.Stdout
	sample.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the kill
	return &Firefox{t: t, lines: bufio.NewScanner(stdout)}
}

// AwaitConsole reads on until a line holds text.
func (f *Firefox) AwaitConsole(text string) {
	f.t.Helper()
	for f.lines.Scan() {
		fmt.Fprintln(&f.output, f.lines.Text())
		if strings.Contains(f.lines.Text(), text) {
			return
		}
	}
	f.t.Fatalf("Firefox never wrote %q:\n%s", text, f.Output())
}

// Output returns what has been read.
func (f *Firefox) Output() string { return f.output.String() }

func newFirefoxProfile(t testing.TB, more map[string]any) string {
	t.Helper()
	prefs := maps.Clone(firefoxPrefs)
	maps.Copy(prefs, more)
	var script []byte
	for name, value := range prefs {
		text, _ := json.Marshal(value) // a string, a number or a boolean
		script = fmt.Appendf(script, "user_pref(%q, %s);\n", name, text)
	}
	profile := NewProfile(t)
	sample.Must(t, os.WriteFile(filepath.Join(profile, "user.js"), script, 0o666))
	return profile
}
