package bucket

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/destinationtest"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestAgainstARealServer(t *testing.T) {
	server := testenv.S3For(t)
	open := func(bucket, prefix string) *Bucket {
		b, err := Open(t.Context(), &url.URL{Host: bucket, Path: prefix}, Options{Endpoint: server.Endpoint})
		sample.Must(t, err)
		return b
	}
	destinationtest.Run(t, func() destination.ReadWriter { return open(server.Bucket, "/my game+1/") })

	t.Run("a large file goes in parts, and all have their cache headers", func(t *testing.T) {
		b := open(server.Bucket, "/p")
		b.partSize = 5 << 20
		want := map[string]string{"live.json": destination.HeadCacheControl}
		sample.Must(t, b.Swap(t.Context(), "live.json", []byte("{}"), ""))
		for _, content := range []string{"small", sample.Noise(1, 11<<20)} {
			f := release.Object{SHA256: release.Sum([]byte(content)), Size: int64(len(content))}.File()
			sample.Must(t, b.Put(t.Context(), f, strings.NewReader(content)))
			sample.Must(t, destination.CopyFile(t.Context(), io.Discard, b, f))
			want[f.Path] = destination.FileCacheControl
		}
		for path, header := range want {
			resp, err := http.Head(server.URL("p/" + path))
			sample.Must(t, err)
			if _ = resp.Body.Close(); resp.Header.Get("Cache-Control") != header {
				t.Errorf("%s has %v", path, resp.Header)
			}
		}
	})
	t.Run("faults are ridden out", func(t *testing.T) { rideOutFaults(t, server) })
	t.Run("mistakes are explained", func(t *testing.T) {
		_, _, err := open("absent", "").Get(t.Context(), "live.json")
		sample.WantError(t, err, "the bucket does not exist")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		_, _, err = open(server.Bucket, "").Get(t.Context(), "live.json")
		sample.WantError(t, err, "check the credentials")
	})
}

func TestMistakesInTheSettingsAreExplained(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, "<Error><Code>AuthorizationHeaderMalformed</Code></Error>")
	}))
	defer mock.Close()
	for name, value := range (&testenv.S3{Endpoint: mock.URL}).Env() {
		t.Setenv(name, value)
	}
	get := func(endpoint string) error {
		b, err := Open(t.Context(), &url.URL{Host: "bucket"}, Options{Endpoint: endpoint})
		if err == nil {
			_, _, err = b.Get(t.Context(), "live.json")
		}
		return err
	}
	sample.WantError(t, get(mock.Listener.Addr().String()), "start it with https://")
	sample.WantError(t, get(mock.URL), "set --region")

	// Every other source of credentials is off, so that the SDK asks no one.
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for name := range strings.FieldsSeq(`AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI`) {
		t.Setenv(name, "")
	}
	sample.WantError(t, get(mock.URL), "live.json: no credentials: set AWS_ACCESS_KEY_ID")
}
