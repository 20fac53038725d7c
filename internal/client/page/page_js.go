package page

import (
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/format/release"
)

// variable is the global that the page's start.js sets.
const variable = "satchelPage"

// Current returns the page that the program is in.
func Current() (p Page) {
	given := jsbridge.Property(variable)
	if !given.Truthy() {
		return p
	}
	if index := given.Get("index"); index.Truthy() {
		_ = p.Index.UnmarshalText([]byte(index.String())) // the command wrote it
		p.Published = time.UnixMilli(int64(given.Get("published").Float()))
		p.Program = release.Sum([]byte(given.Get("program").String()))
	}
	p.Home, p.Folder = given.Get("home").String(), given.Get("folder").String()
	p.EarlierFolders, p.Databases = texts(given.Get("earlierFolders")), texts(given.Get("databases"))
	return p
}

// texts returns nil for undefined, and only then.
func texts(array js.Value) []string {
	if array.IsUndefined() {
		return nil
	}
	all := make([]string, array.Length())
	for i := range all {
		all[i] = array.Index(i).String()
	}
	return all
}

// ShowProgress lets the loading screen, while it is up, ask how many bytes a loader has
// received and whether it expects more. progress must not block.
func ShowProgress(progress func() (bytes int64, busy bool)) {
	if watch := jsbridge.Property(variable, "watch"); watch.Truthy() {
		watch.Invoke(js.FuncOf(func(js.Value, []js.Value) any {
			bytes, busy := progress()
			return map[string]any{"bytes": bytes, "busy": busy}
		}))
	}
}
