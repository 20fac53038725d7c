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

// FirefoxOutput loads a page in a headless Firefox, with a new profile and these
// preferences. It returns the output up to the first line that holds last. Without
// firefox-esr on PATH the test is skipped, in CI too.
func FirefoxOutput(t testing.TB, url string, prefs map[string]any, last string) string {
	t.Helper()
	program, err := exec.LookPath("firefox-esr")
	if err != nil {
		t.Skip(err)
	}
	profile := newFirefoxProfile(t, prefs)
	ctx, kill := context.WithTimeout(t.Context(), 2*Patience)
	defer kill()
	cmd := exec.CommandContext(ctx, program, "--headless", "--no-remote", "--profile", profile, url)
	// Without the second, Firefox ignores the preference for its remote settings.
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1", "MOZ_CRASHREPORTER_DISABLE=1")
	stdout, err := cmd.StdoutPipe()
	sample.Must(t, err)
	cmd.Stderr = cmd.Stdout
	sample.Must(t, cmd.Start())
	defer func() { kill(); _ = cmd.Wait() }() // it reports the kill

	var output strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		fmt.Fprintln(&output, lines.Text())
		if strings.Contains(lines.Text(), last) {
			return output.String()
		}
	}
	t.Fatalf("Firefox never wrote %q:\n%s", last, &output)
	return ""
}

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
