//go:build !js

package main

import (
	"os"
	"path/filepath"
)

func settingsPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "skypost", "settings.json"), err
}

func readSettings() []byte {
	path, err := settingsPath()
	if err != nil {
		return nil
	}
	data, _ := os.ReadFile(path) // without the file, the defaults apply
	return data
}

func writeSettings(data []byte) error {
	path, err := settingsPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
