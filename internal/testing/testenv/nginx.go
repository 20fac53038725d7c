package testenv

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

// NginxOptions configures a server.
type NginxOptions struct {
	Root string // the folder to serve

	// Addr is a loopback address. Empty picks a free one.
	Addr string

	// CertFile and KeyFile, if set, turn on TLS and HTTP/2.
	CertFile, KeyFile string

	// Directives go into the server block.
	Directives string
}

// Nginx is a running nginx on loopback.
type Nginx struct {
	Addr string
	URL  string // with no slash at the end

	dir  string
	stop func()
}

// An Access is one line of the server's log.
type Access struct {
	Method, Path, Range string
	Status              int `json:",string"`
	BodyBytes           int64
}

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log error.log;
events { worker_connections 8192; }
http {
	types { text/html html; application/json json; application/wasm wasm; text/javascript js; }
	default_type application/octet-stream;
	log_format fields escape=json '{"Method": "$request_method", "Path": "$uri", "Range": "$http_range", "Status": "$status", "BodyBytes": $body_bytes_sent}';
	access_log access.log fields;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	sendfile on;
	keepalive_requests 1000000;
	server { listen %s; root %q; %s }
}
`

// StartNginx starts a server. The caller must Stop it.
func StartNginx(o NginxOptions) (*Nginx, error) {
	program, err := FindProgram("nginx")
	if err != nil {
		return nil, err
	}
	if o.Addr == "" {
		if o.Addr, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	n := &Nginx{Addr: o.Addr, URL: "http://" + o.Addr}
	listen := o.Addr
	if o.CertFile != "" {
		n.URL = "https://" + o.Addr
		listen += " ssl http2"
		o.Directives += fmt.Sprintf("ssl_protocols TLSv1.3; ssl_certificate %q; ssl_certificate_key %q;", o.CertFile, o.KeyFile)
	}
	if n.dir, err = os.MkdirTemp("", "nginx"); err != nil {
		return nil, err
	}
	config := filepath.Join(n.dir, "nginx.conf")
	cmd := exec.Command(program, "-p", n.dir, "-c", config, "-e", "error.log")
	if err = os.WriteFile(config, fmt.Appendf(nil, nginxConfig, listen, o.Root, o.Directives), 0o600); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = os.RemoveAll(n.dir)
		return nil, err
	}
	n.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = os.RemoveAll(n.dir)
	})
	if err := AwaitPort(o.Addr, 20*time.Second); err != nil {
		log, _ := os.ReadFile(filepath.Join(n.dir, "error.log"))
		n.Stop()
		return nil, fmt.Errorf("nginx: %w\n%s", err, log)
	}
	return n, nil
}

// NginxFor starts a server that stops when the test ends.
func NginxFor(t testing.TB, o NginxOptions) *Nginx {
	t.Helper()
	Program(t, "nginx")
	n, err := StartNginx(o)
	sample.Must(t, err)
	t.Cleanup(n.Stop)
	return n
}

// Stop ends the server. It may be called more than once.
func (n *Nginx) Stop() { n.stop() }

// Log returns the requests that the running server has finished.
func (n *Nginx) Log() ([]Access, error) {
	f, err := os.Open(filepath.Join(n.dir, "access.log"))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var log []Access
	for lines := json.NewDecoder(f); lines.More(); {
		var a Access
		if err := lines.Decode(&a); err != nil {
			return nil, fmt.Errorf("read the access log: %w", err)
		}
		log = append(log, a)
	}
	return log, nil
}
