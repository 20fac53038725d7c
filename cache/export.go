//go:build !js

package cache

import (
	"errors"
	"fmt"
	"os"
)

const exportPrefix = "satchel-object-"

func exportTemporary(data []byte) (string, func(), error) { return exportFile("", exportPrefix, data) }

// exportFile writes data to a new file in dir, or in the system's temporary
// folder if dir is empty.
func exportFile(dir, prefix string, data []byte) (string, func(), error) {
	f, err := os.CreateTemp(dir, prefix)
	if err == nil {
		release := func() { _ = os.Remove(f.Name()) }
		_, err = f.Write(data)
		if err = errors.Join(err, f.Close()); err == nil {
			return f.Name(), release, nil
		}
		release()
	}
	return "", nil, fmt.Errorf("copying an object to a file: %w", err)
}
