package device

import "syscall/js"

func navigator(property string) js.Value {
	if n := js.Global().Get("navigator"); n.Truthy() {
		return n.Get(property)
	}
	return js.Undefined()
}

func systemLanguages() (languages []string) {
	if first := navigator("language"); first.Type() == js.TypeString {
		languages = []string{first.String()}
	}
	// The list starts with the language above.
	for list, i := navigator("languages"), 1; list.Truthy() && i < list.Length(); i++ {
		languages = append(languages, list.Index(i).String())
	}
	return languages
}

func hardware() (cores int, memory uint64) {
	cores = 2 // for a browser that hides the number
	if n := navigator("hardwareConcurrency"); n.Type() == js.TypeNumber {
		cores = n.Int()
	}
	if gib := navigator("deviceMemory"); gib.Type() == js.TypeNumber {
		memory = uint64(gib.Float() * (1 << 30))
	}
	return cores, memory
}
