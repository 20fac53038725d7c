package transport_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/transport"
)

func nginxOptions(t testing.TB, files map[string][]byte) (testenv.NginxOptions, *testenv.Cert) {
	t.Helper()
	root := t.TempDir()
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(root, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cert, err := testenv.NewCert(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return testenv.NginxOptions{Root: root, CertFile: cert.CertFile, KeyFile: cert.KeyFile}, cert
}

func TestNginx(t *testing.T) {
	t.Parallel()
	big, text := noise(3, 24<<20), bytes.Repeat([]byte(`{"concept": "x"},`), 1000)
	for _, h2 := range []bool{false, true} {
		options, cert := nginxOptions(t, map[string][]byte{"a+b c": file, "big": big, "live.json": text})
		if options.Directives = "gzip on; gzip_types application/json;"; !h2 {
			options.CertFile = ""
		}
		n := testenv.NginxFor(t, options)
		c := newClient(t, transport.Config{Origin: n.URL + "/live.json", Client: cert.Client()})

		head := transport.Request{URL: n.URL + "/live.json", Fresh: true, NoHTML: true}
		mustGet(t, c, head, text)
		if got := c.Stats().Bytes; got > int64(len(text))/4 || health.Of(c).Multiplexed() != h2 {
			t.Errorf("the head took %d bytes; multiplexed: %v", got, health.Of(c).Multiplexed())
		}
		head.Unless = open(t, c, head).Validators()
		_ = mustFail(t, c, head, transport.ErrNotModified)
		_ = mustFail(t, c, transport.Request{URL: n.URL + "/none"}, transport.ErrNotFound)
		mustGet(t, c, transport.Request{URL: n.URL + "/a+b%20c", Offset: 7, Length: 100}, file[7:107])
		mustGet(t, c, transport.Request{URL: n.URL + "/a+b%20c", Offset: fileSize + 1, Verified: true}, file)

		s := open(t, c, transport.Request{URL: n.URL + "/big"})
		start := make([]byte, 1000)
		if _, err := io.ReadFull(s, start); err != nil {
			t.Fatal(err)
		}
		n.Stop()
		options.Addr = n.Addr
		n = testenv.NginxFor(t, options)
		if got, restarts, err := readAll(s, start); err != nil || restarts != 0 || !bytes.Equal(got, big) || c.Stats().Retries == 0 {
			t.Errorf("after nginx was killed: %d bytes, %d restarts, %+v, %v", len(got), restarts, c.Stats(), err)
		}
		n.Stop()
		_ = mustFail(t, c, head, transport.ErrOffline)
	}
}

// Go reads these variables once, so the client runs in a process of its own.
func TestTheEnvironmentsProxyAndCertificatesAreUsed(t *testing.T) {
	if address := os.Getenv("SATCHEL_TEST_FETCH"); address != "" {
		mustGet(t, newClient(t, transport.Config{}), transport.Request{URL: address}, file)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is not read on every system")
	}
	t.Parallel()
	options, cert := nginxOptions(t, map[string][]byte{"f": file})
	proxy := newOrigin(t)
	// Go sends nothing for loopback addresses to a proxy. The name is never looked up.
	for _, address := range []string{testenv.NginxFor(t, options).URL + "/f", "http://content.localhost/f"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = []string{"SATCHEL_TEST_FETCH=" + address, "SSL_CERT_FILE=" + cert.CertFile, "HTTP_PROXY=" + proxy.URL("")}
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", address, err, output)
		}
	}
	if n := len(proxy.Requests("f")); n != 1 {
		t.Errorf("the proxy got %d requests", n)
	}
}
