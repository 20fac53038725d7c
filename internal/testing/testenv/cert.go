package testenv

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// A Cert is a self-signed certificate for 127.0.0.1.
type Cert struct {
	// CertFile is also its own authority, for SSL_CERT_FILE or curl's --cacert.
	CertFile, KeyFile string
	Pool              *x509.CertPool
}

// NewCert writes package httptest's certificate into an existing folder, as cert.pem and key.pem.
func NewCert(dir string) (*Cert, error) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	keyDER, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return nil, err
	}
	c := &Cert{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), Pool: x509.NewCertPool()}
	c.Pool.AddCert(server.Certificate())
	return c, errors.Join(
		os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600),
		os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
	)
}

// Client returns a new HTTP/2 client that trusts only c.
func (c *Cert) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: c.Pool}, ForceAttemptHTTP2: true}}
}
