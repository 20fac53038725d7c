//go:build (!unix && !windows) || aix

package statcache

import "os"

// Stat returns a file's stamp. It follows links.
func Stat(path string) (Stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}, err
	}
	return Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}, nil
}
