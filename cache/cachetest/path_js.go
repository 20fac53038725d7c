package cachetest

import (
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// readPath calls fetch itself, because net/http refuses blob URLs.
func readPath(location string) ([]byte, error) {
	response, err := jsbridge.AwaitCall(js.Global(), "fetch", location)
	if err != nil {
		return nil, err
	}
	buffer, err := jsbridge.AwaitCall(response, "arrayBuffer")
	if err != nil {
		return nil, err
	}
	array := jsbridge.Uint8Array.New(buffer)
	data := make([]byte, array.Length())
	js.CopyBytesToGo(data, array)
	return data, nil
}
