// Package webtest holds the tests and benchmarks that run Satchel in a browser.
//
// Its tests are compiled twice. The native binary builds the WebAssembly one, whose
// files end in _js_test.go, and loads it in a page. There it either runs its own
// tests, or acts as a game that the native tests tell what to do.
package webtest
