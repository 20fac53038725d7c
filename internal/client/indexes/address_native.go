//go:build !js

package indexes

import (
	"path/filepath"
	"strings"
)

// absolute turns the name of a local file into a URL.
func absolute(name string) (string, error) {
	name, err := filepath.Abs(name)
	name = strings.NewReplacer("%", "%25", "?", "%3F").Replace(filepath.ToSlash(name))
	return "file:///" + strings.TrimPrefix(name, "/"), err
}
