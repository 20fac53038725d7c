package webimage

import (
	_ "embed"
	"errors"
	"sync"
	"sync/atomic"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

// Chromium decodes in the background, but then copies the whole bitmap on the thread that
// asked for it, and making a Blob waits for another process. So a worker does both.
//
//go:embed worker.js
var workerSource string

// startPatience bounds the wait for a worker that neither starts nor fails.
const startPatience = 5 * time.Second

// makeBitmap decodes the file that the Uint8Arrays make up, and empties them.
func makeBitmap(parts []js.Value) (js.Value, error) {
	options := map[string]any{"colorSpaceConversion": "none", "premultiplyAlpha": "premultiply"}
	if w := worker(); w.Truthy() {
		return makeInWorker(w, parts, options)
	}
	return makeOnPage(parts, options)
}

var lastJob atomic.Int32

func makeInWorker(w js.Value, parts []js.Value, options map[string]any) (js.Value, error) {
	var arrays, buffers []any
	for _, part := range parts {
		arrays, buffers = append(arrays, part), append(buffers, part.Get("buffer"))
	}
	id := int(lastJob.Add(1))
	answers, stop := firstData(w, func(data js.Value) bool { return !data.Truthy() || data.Get("id").Int() == id }, "message", "messageerror")
	defer stop()
	if err := jsbridge.Try(func() { w.Call("postMessage", map[string]any{"id": id, "parts": arrays, "options": options}, buffers) }); err != nil {
		return js.Undefined(), err
	}
	switch answer := <-answers; {
	case !answer.Truthy():
		return js.Undefined(), errors.New("a message from the worker was lost")
	case answer.Get("error").Truthy():
		return js.Undefined(), errors.New(answer.Get("error").String())
	default:
		return answer.Get("bitmap"), nil
	}
}

func makeOnPage(parts []js.Value, options map[string]any) (js.Value, error) {
	blob, blobs := js.Global().Get("Blob"), []any{}
	for _, part := range parts {
		pace.Yield()
		blobs = append(blobs, blob.New([]any{part}))
		jsbridge.Free(part)
	}
	defer pace.EndTask()
	return jsbridge.AwaitCall(js.Global(), "createImageBitmap", blob.New(blobs), options)
}

// worker is undefined where the page may not have one, as under a Content-Security-Policy
// without blob: in worker-src. It lasts as long as the page.
var worker = sync.OnceValue(func() js.Value {
	constructor := jsbridge.Property("Worker")
	if !constructor.Truthy() {
		return js.Undefined()
	}
	var w, url js.Value
	urls := js.Global().Get("URL")
	pace.EndTask()
	err := jsbridge.Try(func() {
		url = urls.Call("createObjectURL", js.Global().Get("Blob").New([]any{workerSource}, map[string]any{"type": "text/javascript"}))
		w = constructor.New(url)
	})
	if url.Truthy() {
		defer urls.Call("revokeObjectURL", url)
	}
	if err != nil {
		return js.Undefined()
	}
	started, stop := firstData(w, func(js.Value) bool { return true }, "message", "error")
	defer stop()
	select {
	case able := <-started:
		if able.Truthy() {
			return w
		}
	case <-time.After(startPatience):
	}
	w.Call("terminate")
	return js.Undefined()
})

// firstData delivers the first data that matches, from events of those types.
func firstData(target js.Value, matches func(js.Value) bool, types ...string) (_ <-chan js.Value, stop func()) {
	first := make(chan js.Value, 1)
	return first, jsbridge.Listen(target, func(event js.Value) {
		if data := event.Get("data"); len(first) == 0 && matches(data) {
			first <- data
		}
	}, types...)
}
