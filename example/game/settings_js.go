package main

import (
	"fmt"
	"syscall/js"
)

const settingsKey = "skypost settings"

func readSettings() []byte {
	text, err := callStorage("getItem", settingsKey)
	if err != nil || text.IsNull() {
		return nil
	}
	return []byte(text.String())
}

func writeSettings(data []byte) error {
	_, err := callStorage("setItem", settingsKey, string(data))
	return err
}

// callStorage calls a method of localStorage. Where a browser denies storage, even reading
// that property throws, and Go can recover only from what a call throws.
func callStorage(method string, args ...any) (result js.Value, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the browser denies storage: %v", cause)
		}
	}()
	return js.Global().Get("Reflect").Call("get", js.Global(), "localStorage").Call(method, args...), nil
}
