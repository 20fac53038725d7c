//go:build !js

package webtest

import (
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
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
			output := browser.FirefoxOutput(t, page+"?arg=-test.v"+c.query, c.prefs, "exit code")
			if !strings.Contains(output, "exit code 0") || !strings.Contains(output, "--- PASS: "+c.passed) {
				t.Error(output)
			}
		})
	}
}
