//go:build !linux

package site

import "errors"

func syncFileSystem(string) error { return errors.ErrUnsupported }
