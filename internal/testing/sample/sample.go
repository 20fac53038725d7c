// Package sample makes source folders and content for tests, and checks their errors.
package sample

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps paths, with slashes, to contents.
type Files map[string]string

// Tree returns a new temporary folder that holds the files.
func Tree(t testing.TB, files Files) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, files)
	return dir
}

// Write adds files to a folder, or replaces them.
func Write(t testing.TB, dir string, files Files) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		Must(t, os.WriteFile(path, []byte(content), 0o666))
	}
}

// Read returns a folder's files, without those in hidden folders.
func Read(t testing.TB, dir string) Files {
	t.Helper()
	files, fsys := Files{}, os.DirFS(dir)
	Must(t, fs.WalkDir(fsys, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || strings.HasPrefix(name, ".") {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		files[name] = string(data)
		return err
	}))
	return files
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless the error's message has every one of the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got: %v", part, err)
		}
	}
}

// Noise returns bytes that do not compress, the same for the same seed.
func Noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data) // it never fails
	return string(data)
}

// Text returns lines that compress to about a third, the same for the same seed.
func Text(seed, size int) string {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "object %d is at %d\n", dice.IntN(1e5), dice.IntN(1e5))
	}
	return string(text[:size])
}

// PNG returns a valid image.
func PNG(width, height int) string { return Picture(width, width, height) }

// Picture is PNG with a choice of pixels.
func Picture(seed, width, height int) string {
	img := image.NewNRGBA(image.Rect(0, 0, width, height))
	copy(img.Pix, Noise(seed, len(img.Pix)))
	var out bytes.Buffer
	_ = png.Encode(&out, img) // a buffer never fails
	return out.String()
}

// PrivateKey returns a signing key in PEM. Its seed is all zeros.
func PrivateKey() string {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))) // it knows this kind
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}
