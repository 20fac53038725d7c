package bucket

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/destinationtest"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

type mockFile struct {
	data       []byte
	generation int // 0 if the file does not exist
}

func (f mockFile) etag() string { return fmt.Sprintf("%x", md5.Sum(f.data)) }

// A dialect returns the status and error code with which one vendor refuses a request
// for a file, or zero.
type dialect func(r *http.Request, f mockFile) (status int, code string)

// A mockStore is one bucket in memory.
type mockStore struct {
	refusal dialect
	server  *httptest.Server

	mu     sync.Mutex // guards files and writes
	files  map[string]mockFile
	writes int
}

func newMockStore(t *testing.T, refusal dialect) *mockStore {
	m := &mockStore{refusal: refusal, files: map[string]mockFile{}}
	m.server = httptest.NewServer(m)
	t.Cleanup(m.server.Close)
	for name, value := range (&testenv.S3{Endpoint: m.server.URL}).Env() {
		t.Setenv(name, value)
	}
	return m
}

// open returns a client whose every connection goes to the mock, whatever the endpoint.
func (m *mockStore) open(t *testing.T, o Options) *Bucket {
	b, err := Open(t.Context(), &url.URL{Host: "bucket", Path: "/my game+1"}, o)
	sample.Must(t, err)
	b.client = s3.New(b.client.Options(), func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", m.server.Listener.Addr().String())
		}}}
	})
	return b
}

func (m *mockStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	key, query := strings.TrimPrefix(r.URL.Path, "/bucket/"), r.URL.Query()
	f := m.files[key]
	status, code := m.refusal(r, f)
	if status == 0 && f.generation == 0 && r.Method != http.MethodPut && !query.Has("list-type") {
		status, code = http.StatusNotFound, "NoSuchKey"
	}
	switch {
	case status != 0:
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	case query.Has("list-type"):
		fmt.Fprint(w, "<ListBucketResult>")
		for key, f := range m.files {
			if rest, ok := strings.CutPrefix(key, query.Get("prefix")); ok && (!query.Has("delimiter") || !strings.Contains(rest, "/")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size><LastModified>2030-01-01T00:00:00Z</LastModified></Contents>", key, len(f.data))
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case r.Method == http.MethodPut:
		m.writes++
		m.files[key] = mockFile{body, m.writes}
	case r.Method == http.MethodDelete:
		delete(m.files, key)
	default:
		w.Header().Set("ETag", `"`+f.etag()+`"`)
		w.Header().Set("X-Goog-Generation", strconv.Itoa(f.generation))
		_, _ = w.Write(f.data)
	}
}

// google takes only its own headers and signature together, and ignores If-Match.
func google(r *http.Request, f mockFile) (int, string) {
	vendors := map[string]bool{}
	for name := range r.Header {
		vendor, _, _ := strings.Cut(strings.TrimPrefix(name, "X-"), "-")
		vendors[vendor] = vendors[vendor] || strings.HasPrefix(name, "X-")
	}
	again := r.Clone(r.Context())
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Goog-Date"))
	keys := (&testenv.S3{}).Env()
	key := aws.Credentials{AccessKeyID: keys["AWS_ACCESS_KEY_ID"], SecretAccessKey: keys["AWS_SECRET_ACCESS_KEY"]}
	_ = googleSigner{}.SignHTTP(r.Context(), key, again, r.Header.Get("X-Goog-Content-Sha256"), "", "auto", at)
	switch condition := r.Header.Get("X-Goog-If-Generation-Match"); {
	case vendors["Amz"] && vendors["Goog"]:
		return http.StatusBadRequest, "ExcessHeaderValues"
	case r.Header.Get("Authorization") != again.Header.Get("Authorization") || r.URL.RawQuery != again.URL.RawQuery:
		return http.StatusForbidden, "SignatureDoesNotMatch"
	case condition != "" && condition != strconv.Itoa(f.generation):
		return http.StatusPreconditionFailed, "PreconditionFailed"
	}
	return 0, ""
}

// ceph compares If-Match with an ETag that has no quotes.
func ceph(r *http.Request, f mockFile) (int, string) {
	if match := r.Header.Get("If-Match"); match != "" && match != f.etag() || r.Header.Get("If-None-Match") == "*" && f.generation != 0 {
		return http.StatusPreconditionFailed, "PreconditionFailed"
	}
	return 0, ""
}

func backblaze(r *http.Request, _ mockFile) (int, string) {
	if r.Method == http.MethodPut && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
		return http.StatusNotImplemented, "NotImplemented"
	}
	return 0, ""
}

func ignoresConditions(*http.Request, mockFile) (int, string) { return 0, "" }

func TestStoresWithTheirOwnConditionsConform(t *testing.T) {
	for name, store := range map[string]struct {
		refusal dialect
		options Options
	}{
		"Google": {google, Options{Endpoint: "http://storage.googleapis.com", Region: "auto"}},
		"Ceph":   {ceph, Options{}},
	} {
		t.Run(name, func(t *testing.T) {
			mock := newMockStore(t, store.refusal)
			destinationtest.Run(t, func() destination.ReadWriter { return mock.open(t, store.options) })
		})
	}
}

// The signature is what curl 7.88 sends with --aws-sigv4 goog:goog:auto:storage.
func TestTheGoogleSignatureIsThatOfAnotherProgram(t *testing.T) {
	r := httptest.NewRequest(http.MethodPut, "http://storage.googleapis.com/bucket/my%20game/live.json?b=x+y&a=1&x-id=PutObject", nil)
	r.Header.Set("X-Goog-If-Generation-Match", "17")
	const emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	key, at := aws.Credentials{AccessKeyID: "GOOGTEST", SecretAccessKey: "secret"}, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	sample.Must(t, googleSigner{}.SignHTTP(t.Context(), key, r, emptyHash, "s3", "auto", at))
	const want = "GOOG4-HMAC-SHA256 Credential=GOOGTEST/20300102/auto/storage/goog4_request, " +
		"SignedHeaders=host;x-goog-content-sha256;x-goog-date;x-goog-if-generation-match, " +
		"Signature=eb0ae09b587e4b686e5a4f14fbf3bf43143d66dab69f9335bf2f123ecd7c5ace"
	if got := r.Header.Get("Authorization"); got != want {
		t.Errorf("got %s", got)
	}
}

// wantStaleWritesRefused writes a head twice, and then from versions that are out of date.
func wantStaleWritesRefused(t *testing.T, b *Bucket) {
	t.Helper()
	sample.Must(t, b.Swap(t.Context(), "live.json", []byte("one"), ""))
	_, first, err := b.Get(t.Context(), "live.json")
	sample.Must(t, err)
	sample.Must(t, b.Swap(t.Context(), "live.json", []byte("two"), first))
	for _, stale := range []destination.Version{"", first} {
		if err := b.Swap(t.Context(), "live.json", []byte("three"), stale); !errors.Is(err, destination.ErrConflict) {
			t.Errorf("writing over %q gave %v", stale, err)
		}
	}
}

func TestAStoreThatRefusesConditionsNeedsTheOptIn(t *testing.T) {
	mock := newMockStore(t, backblaze)
	sample.WantError(t, mock.open(t, Options{}).Swap(t.Context(), "live.json", []byte("one"), ""), "has no conditional writes", "--no-conditional-writes")
	wantStaleWritesRefused(t, mock.open(t, Options{Unconditional: true}))
}

func TestAStoreThatIgnoresConditionsNeedsTheOptIn(t *testing.T) {
	mock := newMockStore(t, ignoresConditions)
	_, err := destination.MarkBusy(t.Context(), mock.open(t, Options{}), destination.Writer)
	sample.WantError(t, err, "ignores the conditions", "--no-conditional-writes")
	if len(mock.files) != 0 {
		t.Errorf("it left %v", mock.files)
	}
	wantStaleWritesRefused(t, mock.open(t, Options{Unconditional: true}))
}
