package webdb

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

// WebCrypto takes content only whole, and may hash it on the main thread. Below
// minWebCrypto the calls cost more than they save; above maxWebCrypto they would cost a frame.
const (
	minWebCrypto = 4 << 10
	maxWebCrypto = 8 << 20
)

// subtle is undefined on a page that is not a secure context.
var subtle = jsbridge.Property("crypto", "subtle")

// A Hash computes one SHA-256, with WebCrypto where that is faster than WebAssembly.
// Its methods may wait for the event loop.
type Hash struct {
	stream hash.Hash // nil while the content is gathered for WebCrypto
	buffer js.Value  // a Uint8Array
	size   int
	room   int
}

// NewHash returns a hash for content of about that size, or -1.
func NewHash(expected int64) *Hash {
	if !subtle.Truthy() || expected > maxWebCrypto || 0 <= expected && expected < minWebCrypto {
		return &Hash{stream: sha256.New()}
	}
	room := int(max(expected, minWebCrypto))
	return &Hash{buffer: jsbridge.Uint8Array.New(room), room: room}
}

// Add appends to the content.
func (h *Hash) Add(p []byte) {
	if h.stream == nil && h.size+len(p) > maxWebCrypto {
		h.startStream()
	}
	if h.stream != nil {
		_, _ = pace.Write(h.stream, p) // a hash never fails
		return
	}
	if need := h.size + len(p); need > h.room {
		h.room = min(max(need, 4*h.room), maxWebCrypto)
		larger := jsbridge.Uint8Array.New(h.room)
		larger.Call("set", h.buffer)
		jsbridge.Free(h.buffer)
		h.buffer = larger
	}
	h.size += js.CopyBytesToJS(h.buffer.Call("subarray", h.size), p)
}

func (h *Hash) startStream() {
	h.stream = sha256.New()
	slice := make([]byte, pace.Slice)
	for off := 0; off < h.size; off += len(slice) {
		h.Add(slice[:js.CopyBytesToGo(slice, h.buffer.Call("subarray", off, h.size))])
	}
	h.Release()
}

// Sum returns the digest.
func (h *Hash) Sum() (sum [32]byte, err error) {
	if h.stream != nil {
		return [32]byte(h.stream.Sum(nil)), nil
	}
	if h.size >= pace.Slice {
		pace.Yield()
	}
	result, err := jsbridge.AwaitCall(subtle, "digest", "SHA-256", h.buffer.Call("subarray", 0, h.size))
	if err != nil {
		return sum, fmt.Errorf("hashing with WebCrypto: %w", err)
	}
	js.CopyBytesToGo(sum[:], jsbridge.Uint8Array.New(result))
	return sum, nil
}

// Release frees the gathered content. The hash must not be used afterwards.
func (h *Hash) Release() {
	if h.buffer.Truthy() {
		jsbridge.Free(h.buffer)
		h.buffer = js.Undefined()
	}
}
