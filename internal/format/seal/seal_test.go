package seal

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
)

var testKey = Secret{1}.KeyFor("crypt")

func TestAnyRangeDecryptsByItself(t *testing.T) {
	plain := bytes.Repeat([]byte("0123456789"), 500)
	c, sealed := testKey.CipherFor(testKey.NameFor(release.Sum(plain), plain)), bytes.Clone(plain)
	if c.Apply(sealed, 0); bytes.Contains(sealed, plain[:10]) {
		t.Fatal("the text shows")
	}
	for _, offset := range []int{0, 1, 15, 16, 17, 4095, 4097} {
		piece := bytes.Clone(sealed[offset:][:40])
		if c.Apply(piece, int64(offset)); !bytes.Equal(piece, plain[offset:][:40]) {
			t.Errorf("at %d: %q", offset, piece)
		}
	}
}

func TestEachTextAndBundleHasACipherOfItsOwnAndNoneLooksLikeGzip(t *testing.T) {
	seen := map[Cipher]bool{}
	for _, key := range []Key{testKey, Secret{1}.KeyFor("winter"), Secret{2}.KeyFor("crypt")} {
		for i := range 1000 {
			text := fmt.Append(nil, i)
			c := key.CipherFor(key.NameFor(release.Sum(text), text))
			if c.Apply(text, 0); seen[c] || text[0] == 0x1f {
				t.Fatalf("text %d: the cipher is another's, or the file starts with %x", i, text[0])
			}
			seen[c] = true
		}
	}
}

// Published files must decrypt for ever.
func TestTheDerivationsNeverChange(t *testing.T) {
	text := []byte("the ending")
	name := testKey.NameFor(release.Sum(text), text)
	testKey.CipherFor(name).Apply(text, 0)
	if got := fmt.Sprintf("%.8s %x %x", testKey.ID(), name[:4], text); got != "b55979aa 34dc8edf f254b848f7f8d545dcf2" {
		t.Error(got)
	}
}

func FuzzParseSecret(f *testing.F) {
	text := Secret{1, 2, 3}.Text()
	for _, seed := range []string{text, "\ufeff " + strings.TrimSpace(text) + "\r\n", text[:40], text + text, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSecret(text)
		if err == nil && !strings.Contains(strings.ToLower(text), strings.TrimSpace(s.Text())) || err != nil && !errors.Is(err, ErrWrongKey) {
			t.Errorf("%q gives %q, %v", text, s.Text(), err)
		}
	})
}

func FuzzOpenEntry(f *testing.F) {
	sound := testKey.SealEntry(Entry{Object: release.Object{SHA256: release.Digest{1}, Size: 5}})
	if _, err := testKey.OpenEntry(release.Lock{Entry: sound}); err != nil {
		f.Fatal(err)
	}
	f.Add(sound)
	f.Add(sound[:20])
	f.Add(append(bytes.Clone(sound), ' '))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if _, err := testKey.OpenEntry(release.Lock{Entry: entry}); err == nil && !bytes.Equal(entry, sound) {
			t.Error("an altered entry has opened")
		}
	})
}
