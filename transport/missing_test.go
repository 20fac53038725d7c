package transport_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	lt "github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

func TestRefusalsAreNotRetriedOrRemembered(t *testing.T) {
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f")}
	for code, missing := range map[int]bool{404: true, 403: true, 410: true, 401: false, 400: false, 204: false, 304: false, 416: false} {
		o.Script("f", lt.Status(code))
		err := mustFail(t, c, r, nil)
		status, ok := errors.AsType[*transport.StatusError](err)
		if !ok || status.Code != code || errors.Is(err, transport.ErrNotFound) != missing || errors.Is(err, transport.ErrOffline) {
			t.Errorf("%d: %v", code, err)
		}
		mustGet(t, c, r, file)
	}
}

func TestGivingUpKeepsTheStatus(t *testing.T) {
	o, c := setUp(t)
	o.Always("f", lt.Status(http.StatusServiceUnavailable))
	err := mustFail(t, c, transport.Request{URL: o.URL("f"), Attempts: 2}, nil)
	if status, ok := errors.AsType[*transport.StatusError](err); !ok || status.Code != 503 || len(o.Requests("f")) != 2 {
		t.Errorf("%v after %d requests", err, len(o.Requests("f")))
	}
}

func TestHTMLIsToldFromContent(t *testing.T) {
	o, c := setUp(t)
	const html, binary = "text/html; charset=utf-8", "application/octet-stream"
	for _, tc := range []struct {
		contentType, body string
		page              bool
	}{
		{binary, "<!DOCTYPE html><p>hi", true},
		{binary, "\xef\xbb\xbf \r\n<HTML\nlang=en>", true},
		{binary, "<!-- " + strings.Repeat("licence ", 200) + "--><!doctype\nhtml>", true},
		{binary, `<?xml version="1.0"?><!DOCTYPE html PUBLIC "x">`, true},
		{html, `<meta http-equiv="refresh" content="0;url=/login">`, true},
		{html, "<h1>Not here</h1>", true},
		{html, "<script>location='/login'</script>", true},
		{binary, "<b>Rich text</b> in a dialogue", false},
		{html, `{"json": "<html>"}`, false},
		{html, "\x89PNG\r\n", false},
		{html, `<?xml version="1.0"?><map version="1.10">`, false},
		{html, `<!-- drawn by hand --><!DOCTYPE svg PUBLIC "x"><svg>`, false},
		{html, `<font><info face="Bitmap"/>`, false},
		{html, "<htmlish/>", false},
		{html, "<", false},
		{html, "", false},
	} {
		o.Put("f", []byte(tc.body))
		o.Always("f", lt.Combine(lt.Header("Content-Type", tc.contentType), lt.Trickle(int64(len(tc.body)/20), 0)))
		got, err := get(t, c, transport.Request{URL: o.URL("f"), NoHTML: true})
		if errors.Is(err, transport.ErrNotFound) != tc.page || !tc.page && (err != nil || string(got) != tc.body) {
			t.Errorf("%q as %s: got %q, %v", tc.body, tc.contentType, got, err)
		}
	}
}

func TestTextLabelledHTMLIsNoImage(t *testing.T) {
	o, c := setUp(t)
	o.Always("f.PNG", lt.Header("Content-Type", "text/html"))
	r := transport.Request{URL: o.URL("f.PNG"), NoHTML: true}
	for _, page := range []string{"Please log in to the <b>wifi</b>", "Not Found", ""} {
		o.Put("f.PNG", []byte(page))
		_ = mustFail(t, c, r, transport.ErrNotFound)
	}
	o.Put("f.PNG", file)
	mustGet(t, c, r, file)
}

func TestAMalformedRedirectIsNotRetried(t *testing.T) {
	o, c := setUp(t)
	o.Always("f", lt.Combine(lt.Status(http.StatusFound), lt.Header("Location", "http://[")))
	if err := mustFail(t, c, transport.Request{URL: o.URL("f")}, transport.ErrIntercepted); errors.Is(err, transport.ErrOffline) || len(o.Requests("f")) != 1 {
		t.Errorf("%v after %d requests", err, len(o.Requests("f")))
	}
}

func TestWhatAPortalDoesIsToldFromAMissingFile(t *testing.T) {
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f"), NoHTML: true, Attempts: 1}
	for _, fault := range (faults{lt.HTML(), lt.Status(511), lt.Redirect("/f?login"), lt.Redirect("portal:login")}) {
		o.Always("f", fault)
		_ = mustFail(t, c, r, transport.ErrIntercepted)
	}
	o.Always("f", lt.Status(404))
	if err := mustFail(t, c, r, transport.ErrNotFound); errors.Is(err, transport.ErrIntercepted) {
		t.Error(err)
	}
	r.URL = strings.Replace(r.URL, "http", "https", 1) // answered in plain HTTP
	_ = mustFail(t, c, r, transport.ErrIntercepted)
}

func TestAPageIsMissingUnlessItMayBeTheFile(t *testing.T) {
	o, c := setUp(t)
	page := []byte("<!doctype html><title>Credits</title>")
	o.Put("page", page)
	mustGet(t, c, transport.Request{URL: o.URL("page")}, page)
	mustGet(t, c, transport.Request{URL: o.URL("page"), NoHTML: true, Verified: true, Size: int64(len(page))}, page)
	_ = mustFail(t, c, transport.Request{URL: o.URL("page"), NoHTML: true, Verified: true, Size: fileSize}, transport.ErrNotFound)

	o.Script("f", lt.Cut(10), lt.HTML()) // a captive portal appears in mid-download
	_ = mustFail(t, c, transport.Request{URL: o.URL("f"), NoHTML: true}, transport.ErrNotFound)
}

func TestSniffingDoesNotWaitForMoreThanItNeeds(t *testing.T) {
	o := newOrigin(t)
	c := newClient(t, transport.Config{StallTimeout: time.Minute, Attempts: 1})
	o.Hold("f", 4)
	open(t, c, transport.Request{URL: o.URL("f"), NoHTML: true})
}
