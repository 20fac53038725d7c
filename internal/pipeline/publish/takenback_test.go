package publish

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestSavedRecallsStayReadableHoweverMuchWasTakenBack(t *testing.T) {
	var recalls []recall
	for _, files := range []int{5000, 5000, 5000, 30_000, 1} {
		c := recall{Changes: facts{}}
		for i := range files {
			c.Changes[fmt.Sprint("levels/", i)] = strings.Repeat("0", 64)
		}
		recalls = append(recalls, c)
	}
	data, err := json.Marshal(shortened(recalls))
	sample.Must(t, err)
	var kept []int
	for _, c := range recalls {
		kept = append(kept, len(c.Changes))
	}
	if len(data) > destination.MaxSmallFile || fmt.Sprint(kept) != "[0 5000 5000 0 1]" {
		t.Errorf("%d bytes hold %v changes", len(data), kept)
	}
}
