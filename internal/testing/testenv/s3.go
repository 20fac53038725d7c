package testenv

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

// S3 is a running SeaweedFS on loopback, with one bucket that anyone may read.
type S3 struct {
	Endpoint string // with no slash at the end
	Bucket   string
}

const (
	s3AccessKey = "satchel-test"
	s3SecretKey = "satchel-test-secret"

	s3Identities = `{"identities": [
		{"name": "anonymous", "actions": ["Read"]},
		{"name": "test", "actions": ["Admin", "Read", "List", "Write"],
		 "credentials": [{"accessKey": "` + s3AccessKey + `", "secretKey": "` + s3SecretKey + `"}]}]}`
)

// S3For starts a server that stops when the test ends. It points the AWS SDK, in
// this process and its children, at that server alone, so the test cannot be parallel.
func S3For(t testing.TB) *S3 {
	t.Helper()
	program, dir := Program(t, "weed"), t.TempDir()
	config := filepath.Join(dir, "s3.json")
	log, err := os.Create(filepath.Join(dir, "log"))
	sample.Must(t, err)
	defer log.Close()
	sample.Must(t, os.WriteFile(config, []byte(s3Identities), 0o600))
	args := []string{
		"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + dir, "-s3", "-s3.config=" + config, "-s3.port.iceberg=0",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=50",
	}
	ports := freePorts(t, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc")
	for flag, port := range ports {
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	sample.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		for _, port := range ports { // it leaves a socket for each service in /tmp
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
	})

	s := &S3{Endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports["s3.port"]), Bucket: "assets"}
	// Writing through the filer makes the bucket, and shows that volumes are ready.
	filer := fmt.Sprintf("http://127.0.0.1:%d/buckets/%s/ready", ports["filer.port"], s.Bucket)
	for deadline := time.Now().Add(2 * time.Minute); !succeeds(http.MethodPut, filer, "ready") || !succeeds(http.MethodGet, s.URL("ready"), ""); {
		if time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("SeaweedFS did not start:\n%s", text)
		}
		time.Sleep(100 * time.Millisecond)
	}
	for name, value := range s.Env() {
		t.Setenv(name, value)
	}
	return s
}

// URL returns where anyone can read a key.
func (s *S3) URL(key string) string { return s.Endpoint + "/" + s.Bucket + "/" + key }

// Env returns the variables that keep the AWS SDK to this server and its test keys.
func (s *S3) Env() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": s.Endpoint, "AWS_ENDPOINT_URL_S3": s.Endpoint, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": s3AccessKey, "AWS_SECRET_ACCESS_KEY": s3SecretKey, "AWS_SESSION_TOKEN": "",
		"AWS_REGION": "us-east-1", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}
}

// freePorts returns a different free port for each name.
func freePorts(t testing.TB, names ...string) map[string]int {
	ports := map[string]int{}
	for _, name := range names {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		sample.Must(t, err)
		defer l.Close()
		ports[name] = int(netip.MustParseAddrPort(l.Addr().String()).Port())
	}
	return ports
}

func succeeds(method, url, body string) bool {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return false
	}
	resp, err := (&http.Client{Timeout: 20 * time.Second}).Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode < http.StatusMultipleChoices
}
