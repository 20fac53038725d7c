package device

import "syscall/js"

func navigator(property string) js.Value {
	if n := js.Global().Get("navigator"); n.Truthy() {
		return n.Get(property)
	}
	return js.Undefined()
}

func systemLanguage() string {
	if language := navigator("language"); language.Type() == js.TypeString {
		return language.String()
	}
	return ""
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
