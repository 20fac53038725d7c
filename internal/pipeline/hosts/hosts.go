// Package hosts knows how much the common static hosts take.
package hosts

// A Limit is from a host's documentation. Zero means none.
type Limit struct {
	Host   string
	Domain string // the end of the host's own names

	File, Total int64 // bytes
	Files       int
}

// Limits is in order of File.
var Limits = []Limit{
	{Host: "Fastly without segmented caching", Domain: ".fastly.net", File: 20e6},
	{Host: "Cloudflare Pages", Domain: ".pages.dev", File: 25 << 20, Files: 20_000},
	{Host: "GitHub", Domain: ".github.io", File: 100 << 20},
	{Host: "itch.io", Domain: ".itch.zone", File: 200e6, Total: 500e6, Files: 1000},
}
