// Package jsbridge is what the browser code shares for calling JavaScript:
// promises, exceptions and byte arrays. It is empty on other platforms.
//
// Nothing in Satchel calls eval, so a Content-Security-Policy needs only
// 'wasm-unsafe-eval'.
package jsbridge
