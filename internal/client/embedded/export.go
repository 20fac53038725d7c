//go:build !js

package embedded

import (
	"errors"
	"io"
	"os"
)

// export copies content to a temporary file.
func export(content io.Reader) (name string, remove func() error, _ error) {
	f, err := os.CreateTemp("", "satchel-object-")
	if err != nil {
		return "", nil, err
	}
	remove = func() error { return os.Remove(f.Name()) }
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return f.Name(), remove, nil
}
