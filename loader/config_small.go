//go:build js && satchel_small

package loader

import (
	"io/fs"
	"log/slog"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/transport"
)

// Config is that of config.go, less the fields that need net/http.
type Config struct {
	IndexURL            string
	OriginalIndexURL    string
	CacheDir            string
	Store               cache.Store
	Quota               int64
	Baked               fs.FS
	Overrides           []fs.FS
	Profile             Profile
	Activation          Activation
	RequireConfirmation bool
	RefreshEvery        time.Duration
	Watch               bool
	PublicKeys          []string
	Channel             string
	Mirrors             []string
	Header              map[string][]string
	Connections         int
	Bandwidth           int64
	Attempts            int
	StallTimeout        time.Duration
	Offline             bool
	Workers             int
	MemoryBudget        int64
	OnEvent             func(Event)
	Logger              *slog.Logger
}

func (*Config) httpConfig() transport.Config { return transport.Config{} }
