// Package seal encrypts the files of locked bundles, with AES-256 in counter mode.
//
// A file's name is a keyed digest of its plain text, and its cipher's key is derived from that
// name. So no key ever encrypts two texts, and equal builds give equal files. The cipher does not
// authenticate: what it gives is checked against digests that lead back to the head's signature.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
)

// secretPrefix lets people, and the search for secrets, recognise a key.
const secretPrefix = "satchel-bundle-key-"

// ErrWrongKey means that a text is not a bundle's key, or that it fits no locked bundle.
var ErrWrongKey = errors.New("wrong key")

// A Secret is what a key file holds. It gives each bundle another [Key], so that opening one
// bundle to all players opens no other.
type Secret [32]byte

// NewSecret returns a random secret.
func NewSecret() (s Secret) {
	_, _ = rand.Read(s[:]) // it never fails
	return s
}

// Text returns the content of the key file.
func (s Secret) Text() string { return secretPrefix + release.Digest(s).String() + "\n" }

// ParseSecret is the inverse of [Secret.Text]. Its error does not repeat the text.
func ParseSecret(text string) (Secret, error) {
	var s release.Digest
	digits, ok := strings.CutPrefix(strings.Trim(text, " \t\r\n\ufeff"), secretPrefix)
	if !ok || s.UnmarshalText([]byte(digits)) != nil {
		return Secret{}, fmt.Errorf("%w: want the text of the file that satchel keygen --bundle wrote, which is %s and 64 digits", ErrWrongKey, secretPrefix)
	}
	return Secret(s), nil
}

// KeyFor returns the key of a bundle.
func (s Secret) KeyFor(bundle string) Key { return Key(Key(s).Mark("bundle", []byte(bundle))) }

// Fit returns the key to a lock, if the lock publishes it or one of the secrets gives it.
func Fit(l release.Lock, secrets ...Secret) (Key, bool) {
	for _, s := range secrets {
		if k := s.KeyFor(l.Bundle); k.ID() == l.KeyID {
			return k, true
		}
	}
	return Key(l.Key), l.IsOpen()
}

// A Key opens one bundle.
type Key [32]byte

// Mark returns a keyed digest. Each use has a purpose of its own, which holds no zero byte.
func (k Key) Mark(purpose string, data []byte) release.Digest {
	h := hmac.New(sha256.New, k[:])
	h.Write([]byte(purpose + "\x00"))
	h.Write(data)
	return release.Digest(h.Sum(nil))
}

// ID returns the key's [release.Lock.KeyID].
func (k Key) ID() release.Digest { return k.Mark("id", nil) }

// NameFor returns the name, still without its tag, of the file whose plain text has that digest and
// starts with those bytes. No file starts as gzip does, since some hosts would label it as such.
func (k Key) NameFor(plain release.Digest, start []byte) (n release.SealedName) {
	for id := k.Mark("name", plain[:]); ; id = k.Mark("rename", id[:]) {
		copy(n[:], id[:])
		var first [1]byte
		copy(first[:], start)
		if k.CipherFor(n).Apply(first[:], 0); first[0] != 0x1f {
			return n
		}
	}
}

// A Cipher encrypts and decrypts one file. The zero value leaves it as it is.
type Cipher [32]byte

// CipherFor returns the cipher of a file.
func (k Key) CipherFor(n release.SealedName) Cipher { return Cipher(k.Mark("file", n[:32])) }

// From returns the key stream from an offset in the file on.
func (c Cipher) From(offset int64) cipher.Stream {
	block, _ := aes.NewCipher(c[:]) // the size is right
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(block, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return stream
}

// Apply encrypts or decrypts, in place, the bytes that lie at an offset of the file.
func (c Cipher) Apply(p []byte, offset int64) {
	if c != (Cipher{}) && len(p) > 0 {
		c.From(offset).XORKeyStream(p, p)
	}
}

// An Entry describes a locked bundle's part, as a head does an index.
type Entry struct {
	release.Object
	Sealed release.SealedNames `json:"sealed"` // of that object's files
}

// SealEntry returns the value of [release.Lock.Entry]: a keyed digest of the text, and the text encrypted.
func (k Key) SealEntry(e Entry) []byte {
	text, _ := json.Marshal(e) // plain data
	mark := k.Mark("entry", text)
	Cipher(k.Mark("file", mark[:])).Apply(text, 0)
	return append(mark[:], text...)
}

// OpenEntry is the inverse of [Key.SealEntry].
func (k Key) OpenEntry(l release.Lock) (e Entry, err error) {
	mark := l.Entry[:min(len(l.Entry), sha256.Size)]
	text := bytes.Clone(l.Entry[len(mark):])
	Cipher(k.Mark("file", mark)).Apply(text, 0)
	if want := k.Mark("entry", text); !hmac.Equal(mark, want[:]) {
		err = errors.New("its entry in the index was not made with its key")
	} else if err = json.Unmarshal(text, &e); err == nil {
		err = e.Validate()
	}
	if err == nil && e.Size > release.MaxIndexSize {
		err = errors.New("its part of the index is above the limit for an index")
	}
	if err != nil {
		return Entry{}, fmt.Errorf("locked bundle %q: %w", l.Bundle, err)
	}
	return e, nil
}

// Files are the encrypted files of one bundle.
type Files struct {
	Key   Key
	Names release.SealedNames
}

// Find returns the file that holds another in encrypted form, and its cipher. If none of the
// bundles has it, that is the file itself, with the zero cipher.
func Find(f release.File, bundles ...Files) (release.File, Cipher) {
	for _, b := range bundles {
		if name, ok := b.Names[f.Path]; ok {
			return release.File{Path: name.Path(), Size: f.Size}, b.Key.CipherFor(name)
		}
	}
	return f, Cipher{}
}
