package jsbridge

import (
	"errors"
	"syscall/js"
)

// An Error is a JavaScript exception, or the reason of a rejected promise.
type Error struct {
	Name string // such as "QuotaExceededError"
	text string
}

func (e *Error) Error() string { return e.text }

// NewError describes a thrown value.
func NewError(thrown js.Value) error {
	e := &Error{text: js.Global().Call("String", thrown).String()}
	if thrown.Type() == js.TypeObject {
		e.Name = thrown.Get("name").String()
	}
	return e
}

// IsNamed reports whether err wraps an [Error] of that name.
func IsNamed(err error, name string) bool {
	var e *Error
	return errors.As(err, &e) && e.Name == name
}

// Try runs f, and returns the exception that a call in it throws.
func Try(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case js.Error:
			err = NewError(r.Value)
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

// Property returns the global at a path such as "navigator", "locks", or undefined.
// Unlike Get, which would end the program, it survives a getter that throws, as
// those of storage do in a sandboxed frame.
func Property(path ...string) js.Value {
	v := js.Global()
	for _, name := range path {
		if !v.Truthy() || Try(func() { v = js.Global().Get("Reflect").Call("get", v, name) }) != nil {
			return js.Undefined()
		}
	}
	return v
}

// Await waits for a promise. It must not be called inside a JavaScript callback.
func Await(promise js.Value) (value js.Value, err error) {
	settled := make(chan struct{})
	resolve := js.FuncOf(func(_ js.Value, args []js.Value) any {
		value = args[0]
		close(settled)
		return nil
	})
	defer resolve.Release()
	reject := js.FuncOf(func(_ js.Value, args []js.Value) any {
		err = NewError(args[0])
		close(settled)
		return nil
	})
	defer reject.Release()
	promise.Call("then", resolve, reject)
	<-settled
	return value, err
}

// AwaitCall calls a method that returns a promise, and waits for that.
func AwaitCall(object js.Value, method string, args ...any) (js.Value, error) {
	var promise js.Value
	if err := Try(func() { promise = object.Call(method, args...) }); err != nil {
		return js.Undefined(), err
	}
	return Await(promise)
}

// Listen calls f, which must not block, for each event of those types until stop is called.
func Listen(target js.Value, f func(event js.Value), types ...string) (stop func()) {
	listener := js.FuncOf(func(_ js.Value, args []js.Value) any {
		f(args[0])
		return nil
	})
	for _, name := range types {
		target.Call("addEventListener", name, listener)
	}
	return func() {
		for _, name := range types {
			target.Call("removeEventListener", name, listener)
		}
		listener.Release()
	}
}

// Uint8Array is the constructor of that name.
var Uint8Array = js.Global().Get("Uint8Array")

// Bytes copies data into a new Uint8Array.
func Bytes(data []byte) js.Value {
	array := Uint8Array.New(len(data))
	js.CopyBytesToJS(array, data)
	return array
}

var canTransfer = Property("ArrayBuffer", "prototype", "transfer").Truthy()

// Free gives up the memory of a typed array that nothing else uses. A js.Value keeps
// its object alive until Go next collects garbage, which bytes that only pass
// through never prompt it to do, so a long stream would otherwise pile up.
func Free(array js.Value) {
	if canTransfer {
		_ = Try(func() { array.Get("buffer").Call("transfer", 0) }) // then it waits for the collector
	}
}
