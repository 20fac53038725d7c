package realfiles

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errNoFiles = fmt.Errorf("a browser has no folders: %w", errors.ErrUnsupported)

// An Area has nothing to hold in a browser.
type Area struct{}

// NewArea returns an area.
func NewArea(string) *Area { return &Area{} }

// Folder fails.
func (*Area) Folder(context.Context, string, []File) (string, func(), error) {
	return "", nil, errNoFiles
}

// Rename returns a blob URL as it is.
func (*Area) Rename(location, _ string) (string, func(), error) { return location, func() {}, nil }

// Sweep does nothing.
func (*Area) Sweep(time.Duration) int64 { return 0 }

// Size returns 0.
func (*Area) Size() int64 { return 0 }

// Footprint returns 0.
func (*Area) Footprint(context.Context, []string) (size, freed int64) { return 0, 0 }

// Remove does nothing.
func (*Area) Remove(context.Context, []string) int64 { return 0 }
