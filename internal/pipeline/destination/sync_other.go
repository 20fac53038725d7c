//go:build !linux

package destination

import "errors"

func syncFileSystem(string) error { return errors.ErrUnsupported }
