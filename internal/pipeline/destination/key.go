package destination

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/format/seal"
)

// GenerateKey writes a new signing key, as PKCS #8 in PEM, that only its owner can
// read. It never replaces a file.
func GenerateKey(path string) (ed25519.PublicKey, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	return public, createKeyFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// GenerateBundleKey is like [GenerateKey], for a locked bundle.
func GenerateBundleKey(path string) error {
	return createKeyFile(path, []byte(seal.NewSecret().Text()))
}

func createKeyFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and a lost key cannot be recovered: choose another name", path)
	}
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func readKeyFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 64<<10))
}

// LoadBundleKey reads a key that GenerateBundleKey wrote.
func LoadBundleKey(path string) (s seal.Secret, _ error) {
	data, err := readKeyFile(path)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err == nil {
		s, err = seal.ParseSecret(string(data))
	}
	if err != nil {
		return s, fmt.Errorf("read the bundle's key from %s: %w", path, err)
	}
	return s, nil
}

// LoadKey reads a key that GenerateKey wrote. An empty path gives no key.
func LoadKey(path string) (ed25519.PrivateKey, error) {
	if path == "" {
		return nil, nil
	}
	data, err := readKeyFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the signing key: %w", err)
	}
	if key, ok := ParseKey(data); ok {
		return key, nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a signing key: %w", path, err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty, not a signing key: in CI, check that the secret is set", path)
	}
	return nil, fmt.Errorf("%s is not a signing key: want the file that satchel keygen wrote, not the public key that it printed", path)
}

var (
	keyBlock = regexp.MustCompile(`-----BEGIN PRIVATE KEY-----([^-]*)-----END PRIVATE KEY-----`)

	// Stores for secrets turn line ends into spaces or escapes, which encoding/pem refuses.
	keySpacing = regexp.MustCompile(`\s|\\[rn]`)
)

// ParseKey returns the signing key in a file's content, if there is one.
func ParseKey(data []byte) (ed25519.PrivateKey, bool) {
	text, _ := textfile.Decode(data) // what is not text holds no key
	block := keyBlock.FindSubmatch(text)
	if block == nil {
		return nil, false
	}
	der, _ := base64.StdEncoding.AppendDecode(nil, keySpacing.ReplaceAll(block[1], nil)) // a part does not parse
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	key, ok := parsed.(ed25519.PrivateKey)
	return key, ok
}
