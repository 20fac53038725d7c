package loadertest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Fault changes one answer. The zero value changes nothing. Counts of bytes are from the start of
// that answer's body unless said otherwise, and a count past its end has no effect.
type Fault struct {
	name  string
	apply func(*plan)
}

// String names the fault, for test logs.
func (f Fault) String() string { return cmp.Or(f.name, "none") }

func fault(apply func(*plan), format string, args ...any) Fault {
	return Fault{name: fmt.Sprintf(format, args...), apply: apply}
}

// Combine applies several faults to the same answer.
func Combine(faults ...Fault) Fault {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = f.String()
	}
	return Fault{name: strings.Join(names, "+"), apply: func(p *plan) {
		for _, f := range faults {
			p.add(f)
		}
	}}
}

// Cut closes the connection after n bytes.
func Cut(n int64) Fault { return fault(func(p *plan) { p.cutAt = n }, "Cut(%d)", n) }

// Drop closes the connection without answering.
func Drop() Fault { return fault(func(p *plan) { p.drop = true }, "Drop") }

// Silence sends nothing, not even headers, until the client leaves or [Origin.Heal] is called.
func Silence() Fault { return fault(func(p *plan) { p.silent = true }, "Silence") }

// Stall goes silent after n bytes, until the client leaves or [Origin.Heal] is called.
func Stall(n int64) Fault { return fault(func(p *plan) { p.stallAt = n }, "Stall(%d)", n) }

// Delay waits before the headers.
func Delay(d time.Duration) Fault { return fault(func(p *plan) { p.delay = d }, "Delay(%v)", d) }

// Trickle sends n bytes at a time, with a pause between.
func Trickle(n int64, pause time.Duration) Fault {
	return fault(func(p *plan) { p.piece, p.pause = max(n, 1), pause }, "Trickle(%d, %v)", n, pause)
}

// IgnoreRange answers with 200 and the whole file.
func IgnoreRange() Fault { return fault(func(p *plan) { p.ignoreRange = true }, "IgnoreRange") }

// IgnoreIfRange serves the range even if the file has changed.
func IgnoreIfRange() Fault { return fault(func(p *plan) { p.ignoreIfRange = true }, "IgnoreIfRange") }

// WrongOffset starts a range delta bytes from where it was asked to, and says so in Content-Range.
func WrongOffset(delta int64) Fault {
	return fault(func(p *plan) { p.shift = delta }, "WrongOffset(%d)", delta)
}

// ShortRange serves at most n bytes of a range, and says so in Content-Range.
func ShortRange(n int64) Fault {
	return fault(func(p *plan) { p.rangeLimit = max(n, 1) }, "ShortRange(%d)", n)
}

// RefuseRange answers any range request with 416.
func RefuseRange() Fault { return fault(func(p *plan) { p.refuseRange = true }, "RefuseRange") }

// Status answers with an HTTP status in place of the file.
func Status(code int) Fault { return fault(func(p *plan) { p.status = code }, "Status(%d)", code) }

// RetryAfter is [Status] with a Retry-After header, rounded up to seconds.
func RetryAfter(code int, wait time.Duration) Fault {
	seconds := strconv.FormatInt(int64((wait+time.Second-1)/time.Second), 10)
	return fault(Combine(Status(code), Header("Retry-After", seconds)).apply, "RetryAfter(%d, %v)", code, wait)
}

// Redirect answers with 302 and a Location, which may be relative.
func Redirect(location string) Fault {
	return fault(Combine(Status(http.StatusFound), Header("Location", location)).apply, "Redirect(%s)", location)
}

// HTML answers with 200 and a web page, as a captive portal does, whether or not the file exists.
func HTML() Fault { return fault(func(p *plan) { p.html = true }, "HTML") }

// Header sets a header of the answer. An empty value removes it.
func Header(name, value string) Fault {
	return fault(func(p *plan) { p.header.Set(name, value) }, "Header(%s: %s)", name, value)
}

// Flip inverts the byte at an offset in the file, if the answer holds it. Validators do not change.
func Flip(offset int64) Fault { return fault(func(p *plan) { p.flipAt = offset }, "Flip(%d)", offset) }

// Gzip compresses the file whatever the client accepts, ignores ranges and weakens the ETag.
func Gzip() Fault {
	return fault(func(p *plan) { p.gzip, p.ignoreRange, p.weak = true, true, true }, "Gzip")
}

// WeakValidators sends a weak ETag, which allows revalidating but not resuming.
func WeakValidators() Fault { return fault(func(p *plan) { p.weak = true }, "WeakValidators") }

// NoValidators sends neither ETag nor Last-Modified.
func NoValidators() Fault { return fault(func(p *plan) { p.anonymous = true }, "NoValidators") }

// NoLength omits Content-Length and ends the body by closing the connection, so that a [Cut] looks
// like the end.
func NoLength() Fault { return fault(func(p *plan) { p.unframed = true }, "NoLength") }

// Chunked omits Content-Length and sends the body in chunks.
func Chunked() Fault { return fault(func(p *plan) { p.chunked = true }, "Chunked") }

// Endless follows the body with zeros until the client leaves.
func Endless() Fault { return fault(func(p *plan) { p.endless, p.chunked = true, true }, "Endless") }

// RandomFaults returns n faults for a file of about size bytes. The same arguments give the same
// faults. They are all of the kind that a client should survive by retrying, and none alters the
// content; add [Flip], [HTML] or [Endless] to test that it is refused. Some go silent, so give the
// client a short stall timeout.
func RandomFaults(seed uint64, n int, size int64) []Fault {
	random := rand.New(rand.NewPCG(seed, 0))
	somewhere := func() int64 { return random.Int64N(max(size, 1)) }
	// How the host behaves, and what then happens to the answer, are drawn separately.
	manners := []func() Fault{
		IgnoreRange, IgnoreIfRange, RefuseRange, Gzip, WeakValidators, NoValidators, NoLength, Chunked,
		func() Fault { return WrongOffset(somewhere() - size/2) },
		func() Fault { return ShortRange(somewhere()) },
		func() Fault { return Trickle(size/4+1, time.Millisecond) },
	}
	statuses := []int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable,
	}
	faults := make([]Fault, n)
	for i := range faults {
		var parts []Fault
		for range random.IntN(3) {
			parts = append(parts, manners[random.IntN(len(manners))]())
		}
		switch roll := random.IntN(20); {
		case roll < 11:
			parts = append(parts, Cut(somewhere()))
		case roll < 13:
			parts = []Fault{Status(statuses[random.IntN(len(statuses))])}
		case roll == 13:
			parts = []Fault{Drop()}
		case roll == 14:
			parts = []Fault{Silence()}
		case roll == 15:
			parts = append(parts, Stall(somewhere()))
		}
		faults[i] = Combine(parts...)
	}
	return faults
}
