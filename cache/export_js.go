package cache

import (
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

func exportTemporary(data []byte) (string, func(), error) {
	array := jsbridge.Bytes(data)
	defer jsbridge.Free(array)
	urls := js.Global().Get("URL")
	url := urls.Call("createObjectURL", js.Global().Get("Blob").New([]any{array})).String()
	return url, func() { urls.Call("revokeObjectURL", url) }, nil
}
