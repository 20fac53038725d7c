//go:build !js

package page

// Current returns the zero value, as only a browser has a page.
func Current() Page { return Page{} }

// ShowProgress does nothing.
func ShowProgress(func() (bytes int64, busy bool)) {}
