package problem

import (
	"strings"
	"testing"
)

func TestAFloodOfProblemsPrintsItsErrorsFirstAndACount(t *testing.T) {
	var l List
	for line := range 100_000 {
		l.Warn("a.tmx", line, "%s", strings.Repeat("w", 200))
	}
	l.Add("z.tmx", 0, "%s", strings.Repeat("é", 1<<20))
	lines := strings.Split(l.Error(), "\n")
	if len(lines) != 22 || lines[1] != "z.tmx: "+strings.Repeat("é", maxText-7)+"..." || lines[21] != "and 99981 more" {
		t.Errorf("got %d lines, from %.40q to %.40q", len(lines), lines[1], lines[len(lines)-1])
	}
}
