// Package units writes and reads sizes as people do.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Bytes returns a size such as "812 B" or "27.8 MB".
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, prefixes := float64(n)/1000, "kMGTPE"
	for value >= 999.95 {
		value, prefixes = value/1000, prefixes[1:]
	}
	return fmt.Sprintf("%.1f %cB", value, prefixes[0])
}

// Count returns a number with its noun, such as "1 file" or "3 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

var factors = map[string]float64{
	"": 1, "b": 1,
	"k": 1e3, "kb": 1e3, "kib": 1 << 10, "kbit": 1e3 / 8,
	"m": 1e6, "mb": 1e6, "mib": 1 << 20, "mbit": 1e6 / 8,
	"g": 1e9, "gb": 1e9, "gib": 1 << 30, "gbit": 1e9 / 8,
}

// ParseBytes reads a size or a rate such as "500kB", "1.5 GiB" or "100Mbit/s".
func ParseBytes(text string) (int64, error) {
	s := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s")
	unit := strings.TrimLeft(s, "0123456789.")
	value, err := strconv.ParseFloat(s[:len(s)-len(unit)], 64)
	factor, ok := factors[strings.TrimSpace(unit)]
	if err != nil || !ok || value*factor >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size: want a number and a unit, such as 500kB, 2GiB or 10Mbit", text)
	}
	return int64(value * factor), nil
}
