// Package webhash computes SHA-256 in a browser, with WebCrypto where that is
// faster than WebAssembly. It is empty on other platforms.
package webhash
