package transport

import "fmt"

// A Request says what to fetch. Only URL is required.
type Request struct {
	// URL is an absolute http, https or file URL.
	URL string

	// Offset is the first byte wanted, and Length how many. A zero Length means the rest of the file.
	// A stream with a Length never restarts: it fails with [ErrNoRanges] or [ErrMismatch] instead.
	Offset, Length int64

	// Size is the expected size of the whole file, or zero if unknown. See [ErrMismatch].
	Size int64

	// Verified says that the caller checks a hash, so that pieces may be joined with no validator
	// and may come from different mirrors.
	Verified bool

	// Resume is the [Stream.ResumeToken] under which the first Offset bytes were received. Without
	// it, a request for the rest of a file that is not Verified starts from byte 0.
	Resume string

	// Unless makes Open fail with [ErrNotModified] if the file still has these validators.
	Unless Validators

	// Fresh marks a file that changes, such as a head: caches on the way are told to revalidate it,
	// and it may travel compressed.
	Fresh bool

	// NoHTML makes an HTML page count as [ErrNotFound]. Captive portals and single-page-app hosts
	// answer every request with one.
	NoHTML bool

	// SkipHosts starts with a later one of the origin and its mirrors, as after bytes that
	// failed the caller's hash. Those that it skips come last.
	SkipHosts int

	// Attempts overrides [Config.Attempts] if positive.
	Attempts int

	// Class returns the stream's current priority. It is called on every Read, and again and again
	// while the stream is held back, so it must be cheap. Nil means [Normal].
	Class func() Class
}

func (r *Request) class() Class {
	if r.Class == nil {
		return Normal
	}
	return r.Class()
}

func (r *Request) check() error {
	end := r.Offset + r.Length
	if r.Offset < 0 || r.Length < 0 || r.Size < 0 || end < 0 || r.Length > 0 && r.Size > 0 && end > r.Size {
		return fmt.Errorf("invalid range: %d bytes at offset %d of %d", r.Length, r.Offset, r.Size)
	}
	return nil
}

// Validators identify one version of a file, as its host reports them. Either may be empty.
type Validators struct {
	ETag         string
	LastModified string
}

// matches is the weak comparison of a conditional request.
func (v Validators) matches(other Validators) bool {
	if v.ETag != "" && other.ETag != "" {
		return opaqueTag(v.ETag) == opaqueTag(other.ETag)
	}
	return v.ETag == "" && v.LastModified != "" && v.LastModified == other.LastModified
}

// A Class is a stream's priority on the link. Smaller values are more urgent.
type Class int

// The classes. [Normal] is the zero value.
const (
	Urgent     Class = iota - 1 // ignores the rate limit, and Background streams wait for it
	Normal                      // has the first call on the rate limit; does not queue behind Bulk or Background
	Bulk                        // a guaranteed prefetch, which may fill the link, and waits for a busy host
	Background                  // like Bulk, but stops reading while an Urgent or Normal stream receives
)
