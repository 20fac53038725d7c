package indexes

import (
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

func TestOnlyTheFirstStartOfAVersionWaitsForTheHost(t *testing.T) {
	c, profile := config{activation: Ask, address: Address{template: "https://host/live.json"}}, index.Profile{ClientVersion: "1.1"}
	fetchedBy := func(version string) *revision {
		text, at := release.Sum([]byte(version)), c.address.first(profile)
		head := &release.Head{Channel: "live", Indexes: []release.Range{{Object: release.Object{SHA256: text}}}}
		return &revision{new(content), origin{Text: text, URL: at.id, From: at.id, Client: version}, head}
	}
	for story, want := range map[string]struct {
		slots
		doubt
	}{
		"the first start":               {slots{current: fetchedBy("1.0")}, olderThanProgram},
		"an update has been declined":   {slots{current: fetchedBy("1.0"), pending: fetchedBy("1.1")}, noDoubt},
		"an update has been rejected":   {slots{current: fetchedBy("1.0"), aside: fetchedBy("1.1")}, noDoubt},
		"another version declined one":  {slots{current: fetchedBy("1.1"), pending: fetchedBy("1.2")}, noDoubt},
		"an older version declined one": {slots{current: fetchedBy("0.9"), pending: fetchedBy("1.0")}, olderThanProgram},
	} {
		if st, _ := start(found{slots: want.slots}, c, profile, time.Now()); st.doubt != want.doubt {
			t.Errorf("%s: the doubt is %d, want %d", story, st.doubt, want.doubt)
		}
	}
}
