package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
	lt "github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

type faults = []lt.Fault

func TestABrokenBodyEndsInTheExactBytes(t *testing.T) {
	const rest = "bytes=1000-"
	cut, both := lt.Cut(1000), lt.Combine
	noTag := lt.Header("ETag", "")
	for name, tc := range map[string]struct {
		verified bool
		size     int64
		script   faults
		ranges   []string
		restarts int
	}{
		"cut":                      {script: faults{cut}, ranges: []string{"", rest}},
		"cut, chunked":             {script: faults{both(cut, lt.Chunked())}, ranges: []string{"", rest}},
		"200 with the same ETag":   {script: faults{cut, lt.IgnoreRange()}, ranges: []string{"", rest}},
		"200, verified":            {verified: true, script: faults{cut, both(lt.IgnoreRange(), lt.NoValidators())}, ranges: []string{"", rest}},
		"range starts early":       {script: faults{cut, lt.WrongOffset(-10)}, ranges: []string{"", rest}},
		"range starts late once":   {script: faults{cut, lt.WrongOffset(10)}, ranges: []string{"", rest, rest}},
		"range always starts late": {script: faults{cut, lt.WrongOffset(10), lt.WrongOffset(10)}, ranges: []string{"", rest, rest, ""}},
		"no Content-Range":         {script: faults{cut, lt.Header("Content-Range", "")}, ranges: []string{"", rest, rest}},
		"short range":              {script: faults{cut, lt.ShortRange(500)}, ranges: []string{"", rest, "bytes=1500-"}},
		"416":                      {script: faults{cut, lt.RefuseRange()}, ranges: []string{"", rest, ""}, restarts: 1},
		"416, verified":            {verified: true, script: faults{cut, lt.RefuseRange(), lt.RefuseRange()}, ranges: []string{"", rest, rest, ""}},
		"weak ETag":                {script: faults{both(cut, lt.WeakValidators())}, ranges: []string{"", ""}, restarts: 1},
		"weak ETag, verified":      {verified: true, script: faults{both(cut, lt.WeakValidators())}, ranges: []string{"", rest}},
		"no validators":            {script: faults{both(cut, lt.NoValidators())}, ranges: []string{"", ""}, restarts: 1},
		"only an old date":         {script: faults{both(cut, noTag), noTag}, ranges: []string{"", rest}},
		"only a recent date": {
			script: faults{both(cut, noTag, lt.Header("Last-Modified", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)))},
			ranges: []string{"", ""}, restarts: 1,
		},
		"gzip regardless":             {script: faults{lt.Gzip()}, ranges: []string{""}},
		"gzip on resume, verified":    {verified: true, size: fileSize, script: faults{cut, lt.Gzip()}, ranges: []string{"", rest}},
		"gzip, cut":                   {script: faults{both(lt.Gzip(), lt.Cut(70_000))}, ranges: []string{"", ""}, restarts: 1},
		"range of gzip":               {verified: true, script: faults{cut, lt.Header("Content-Encoding", "gzip")}, ranges: []string{"", rest, rest}},
		"close-delimited, whole":      {script: faults{lt.NoLength()}, ranges: []string{"", "bytes=100000-"}},
		"close-delimited, known size": {size: fileSize, script: faults{both(cut, lt.NoLength())}, ranges: []string{"", rest}},
		"close-delimited, cut":        {script: faults{both(cut, lt.NoLength())}, ranges: []string{"", rest, rest}},
		"close-delimited, no ranges": {
			script: faults{both(cut, lt.NoLength(), lt.NoValidators()), both(lt.NoLength(), lt.IgnoreRange())},
			ranges: []string{"", rest, ""}, restarts: 1,
		},
		"close-delimited, no ranges, verified": {
			verified: true, script: faults{both(cut, lt.NoLength()), lt.Gzip()}, ranges: []string{"", rest, rest},
		},
		"statuses worth retrying": {script: faults{lt.Status(408), lt.Status(429), lt.Status(503)}, ranges: []string{"", "", "", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, c := setUp(t)
			o.Script("f", tc.script...)
			s := open(t, c, transport.Request{URL: o.URL("f"), Verified: tc.verified, Size: tc.size})
			got, restarts, err := readAll(s, nil)
			if err != nil || !bytes.Equal(got, file) || restarts != tc.restarts {
				t.Errorf("got %d bytes after %d restarts, %v", len(got), restarts, err)
			}
			if s.Offset() != fileSize || s.Size() != fileSize {
				t.Errorf("ended at %d of %d", s.Offset(), s.Size())
			}
			if got := ranges(o, "f"); !slices.Equal(got, tc.ranges) {
				t.Errorf("asked for %q, want %q", got, tc.ranges)
			}
			for _, r := range o.Requests("f") {
				if r.Header.Get("Accept-Encoding") != "identity" || r.Header.Get("Cache-Control") != "no-transform" {
					t.Errorf("the request allows a transformation: %v", r.Header)
				}
			}
		})
	}
}

func TestTwoVersionsOfAFileAreNeverJoined(t *testing.T) {
	for _, second := range (faults{{}, lt.IgnoreIfRange(), lt.IgnoreRange()}) {
		for _, size := range []int{500, fileSize, 2 * fileSize} {
			o, c := setUp(t)
			o.Script("f", lt.Cut(1000), second)
			s := open(t, c, transport.Request{URL: o.URL("f")})
			token, changed := s.ResumeToken(), noise(2, size)
			o.Put("f", changed)
			got, restarts, err := readAll(s, nil)
			if err != nil || !bytes.Equal(got, changed) || restarts != 1 || s.ResumeToken() == token {
				t.Errorf("%v, %d bytes: got %d after %d restarts, %v", second, size, len(got), restarts, err)
			}
		}
	}
}

func TestOpenContinuesFromAnEarlierRunOnlyWhenThatIsSafe(t *testing.T) {
	o, c := setUp(t)
	token := open(t, c, transport.Request{URL: o.URL("f")}).ResumeToken()
	for name, tc := range map[string]struct {
		transport.Request
		start int64
	}{
		"same token":             {transport.Request{Offset: 600, Resume: token}, 600},
		"other token":            {transport.Request{Offset: 600, Resume: `"old"`}, 0},
		"no token":               {transport.Request{Offset: 600}, 0},
		"damaged token":          {transport.Request{Offset: 600, Resume: "\x00\n"}, 0},
		"verified":               {transport.Request{Offset: 600, Verified: true}, 600},
		"complete":               {transport.Request{Offset: fileSize, Size: fileSize, Verified: true}, fileSize},
		"complete, size unknown": {transport.Request{Offset: fileSize, Verified: true}, fileSize},
		"too long":               {transport.Request{Offset: fileSize + 1, Size: fileSize, Verified: true}, 0},
		"too long, size unknown": {transport.Request{Offset: fileSize + 1, Verified: true}, 0},
	} {
		tc.URL = o.URL("f")
		s := open(t, c, tc.Request)
		start := s.Offset()
		got, restarts, err := readAll(s, file[:min(tc.Offset, fileSize)])
		if start != tc.start || err != nil || restarts != 0 || !bytes.Equal(got, file) {
			t.Errorf("%s: started at %d, got %d bytes after %d restarts, %v", name, start, len(got), restarts, err)
		}
	}
}

func TestOneBudgetCoversHeadersAndBodiesAndProgressRefillsIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f"), Attempts: 3}
	o.Always("f", lt.Cut(fileSize/10))
	mustGet(t, c, r, file)
	if got := c.Stats(); got != (transport.Stats{Requests: 10, Retries: 9, Bytes: fileSize}) {
		t.Errorf("%+v", got)
	}

	o.Script("f", lt.Cut(0), lt.Status(500), lt.Cut(0))
	_ = mustFail(t, c, r, transport.ErrOffline)

	o.Always("f", lt.Combine(lt.IgnoreRange(), lt.Cut(1000))) // the same bytes again are not progress
	o.ClearLog()
	_ = mustFail(t, c, r, transport.ErrOffline)
	if n := len(o.Requests("f")); n != 3 {
		t.Errorf("%d requests, want 3", n)
	}
}

func TestRestartsAreBounded(t *testing.T) {
	t.Parallel()
	o, c := setUp(t)
	for n := range int64(20) {
		o.Script("f", lt.Combine(lt.NoValidators(), lt.Cut(100*(n+1))))
	}
	if _, restarts, err := readAll(open(t, c, transport.Request{URL: o.URL("f")}), nil); err == nil || restarts != 4 {
		t.Errorf("%d restarts, %v", restarts, err)
	}
}

func TestARangeOfAPack(t *testing.T) {
	t.Parallel()
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f"), Offset: 100, Length: 5000, Verified: true}
	o.Script("f", lt.Cut(1000), lt.ShortRange(1000))
	mustGet(t, c, r, file[100:5100])
	if got, want := ranges(o, "f"), []string{"bytes=100-5099", "bytes=1100-5099", "bytes=2100-5099"}; !slices.Equal(got, want) {
		t.Errorf("asked for %q", got)
	}

	gate := lt.NewGate(0) // reading any of the body would hang
	o.Script("f", lt.Combine(lt.IgnoreRange(), gate.Fault()), lt.IgnoreRange(), lt.RefuseRange(), lt.WrongOffset(1), lt.Gzip(), lt.Gzip())
	for range 4 {
		_ = mustFail(t, c, r, transport.ErrNoRanges)
	}
	<-gate.Abandoned()

	o.Script("f", lt.IgnoreRange())
	mustGet(t, c, transport.Request{URL: o.URL("f"), Length: fileSize}, file)
	_ = mustFail(t, c, transport.Request{URL: o.URL("f"), Offset: fileSize - 1, Length: 2}, transport.ErrMismatch)
	_ = mustFail(t, c, transport.Request{URL: o.URL("f"), Offset: fileSize, Length: 2}, transport.ErrMismatch)
}

func TestAFileOfAnotherSizeIsRefused(t *testing.T) {
	t.Parallel()
	o, c := setUp(t)
	for _, fault := range (faults{{}, lt.Chunked(), lt.NoLength(), lt.Gzip(), lt.Endless()}) {
		o.Always("f", fault)
		got, err := get(t, c, transport.Request{URL: o.URL("f"), Size: fileSize - 1, Verified: true})
		if !errors.Is(err, transport.ErrMismatch) || len(got) >= fileSize {
			t.Errorf("%v: got %d bytes, %v", fault, len(got), err)
		}
	}
	for _, fault := range (faults{{}, lt.Chunked(), lt.NoLength(), lt.Gzip()}) {
		o.Always("f", fault)
		_ = mustFail(t, c, transport.Request{URL: o.URL("f"), Size: fileSize + 1, Verified: true, Attempts: 2}, transport.ErrMismatch)
	}
}

func TestEmptyFile(t *testing.T) {
	o, c := setUp(t)
	o.Put("f", nil)
	for _, fault := range (faults{{}, lt.Chunked(), lt.NoLength(), lt.Gzip()}) {
		o.Always("f", fault)
		mustGet(t, c, transport.Request{URL: o.URL("f"), NoHTML: true}, nil)
	}
}

func TestConditionalRequests(t *testing.T) {
	for _, fault := range (faults{{}, lt.WeakValidators(), lt.Header("ETag", "")}) {
		o, c := setUp(t)
		o.Always("f", fault)
		r := transport.Request{URL: o.URL("f"), Fresh: true}
		r.Unless = open(t, c, r).Validators()
		_ = mustFail(t, c, r, transport.ErrNotModified)
		o.Put("f", []byte("new"))
		mustGet(t, c, r, []byte("new"))
		if h := o.Requests("f")[0].Header; h.Get("Cache-Control") != "no-cache" || h.Get("Accept-Encoding") != "gzip" {
			t.Errorf("%v", h)
		}
	}
}

func TestABlockedReadCanBeEnded(t *testing.T) {
	type parts struct {
		client *transport.Client
		stream *transport.Stream
		cancel func()
	}
	for name, tc := range map[string]struct {
		end  func(parts)
		want error
	}{
		"cancel":       {func(p parts) { p.cancel() }, context.Canceled},
		"close stream": {func(p parts) { p.stream.Close() }, fs.ErrClosed},
		"close client": {func(p parts) { p.client.Close() }, fs.ErrClosed},
		"go offline":   {func(p parts) { p.client.SetOffline(true) }, transport.ErrOffline},
	} {
		o, c := setUp(t)
		gate := o.Hold("f", 10)
		ctx, cancel := context.WithCancel(t.Context())
		s, err := c.Open(ctx, transport.Request{URL: o.URL("f")})
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			<-gate.Reached()
			tc.end(parts{c, s, cancel})
		}()
		if _, err := io.ReadAll(s); !errors.Is(err, tc.want) {
			t.Errorf("%s: %v", name, err)
		}
		<-gate.Abandoned()
		cancel()
	}
}

func TestAPartWithTheStatusOfTheWholeIsNotTakenForTheFile(t *testing.T) {
	for _, placed := range []bool{true, false} {
		var requests atomic.Int32
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			var from int
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
			w.Header().Set("ETag", `"same"`)
			w.Header().Set("Content-Length", fmt.Sprint(fileSize-from))
			if placed && from > 0 {
				w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, fileSize-1, fileSize))
			}
			if requests.Add(1) == 1 {
				_, _ = w.Write(file[:fileSize/3])
			} else {
				_, _ = w.Write(file[from:])
			}
		})
		mustGet(t, newClient(t, transport.Config{}), transport.Request{URL: server.URL}, file)
		if placed && requests.Load() != 2 {
			t.Errorf("%d requests, though the second answer said where it belongs", requests.Load())
		}
	}
}
