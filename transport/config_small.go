//go:build js && satchel_small

package transport

import (
	"log/slog"
	"time"
)

// Config is that of config.go, less the fields that need net/http.
type Config struct {
	Origin       string
	Mirrors      []string
	Header       map[string][]string
	Attempts     int
	StallTimeout time.Duration
	Logger       *slog.Logger
}

func (*Config) hooks() hooks { return hooks{} }
