// Package webimage decodes images with the browser's decoder, which runs off the
// main thread, and gives the pixels that Go's decoders would.
package webimage
