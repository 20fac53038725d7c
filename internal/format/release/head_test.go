package release

import (
	"bytes"
	"crypto/ed25519"
	"testing"
	"time"
)

var (
	testKey  = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	testKeys = []ed25519.PublicKey{testKey.Public().(ed25519.PublicKey)}
)

func signedHead(t testing.TB) []byte {
	data, err := (&Head{Channel: "live", Sequence: 7, Published: time.Unix(1e9, 0).UTC(), Indexes: []Range{{Object: Object{SHA256: Sum(nil)}}}}).Encode(testKey)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func verifies(data []byte) bool {
	h, err := DecodeHead(data)
	return err == nil && h.Verify(testKeys) == nil
}

func TestASignatureSurvivesLineEndsAndCoversEverythingElse(t *testing.T) {
	data := signedHead(t)
	if !verifies(append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...)) {
		t.Error("a head that a checkout has converted does not verify")
	}
	if verifies(bytes.Replace(data, []byte("{"), []byte(`{"Dev": true,`), 1)) {
		t.Error("a field was added")
	}
	for i := range data {
		flipped := bytes.Clone(data)
		if flipped[i] ^= 1; verifies(flipped) {
			t.Errorf("byte %d was changed", i)
		}
	}
}

func TestEachOfSeveralKeysVouchesForTheWholeHead(t *testing.T) {
	var keys []ed25519.PrivateKey
	for i := range MaxSignatures + 1 {
		keys = append(keys, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i)}, ed25519.SeedSize)))
	}
	head := rolloutHead(10, 7)
	data, err := head.Encode(keys[:3]...)
	if err != nil {
		t.Fatal(err)
	}
	accepts := func(data []byte, key ed25519.PrivateKey) bool {
		h, err := DecodeHead(data)
		return err == nil && h.ForPlayer("ana").Verify([]ed25519.PublicKey{PublicKey(key)}) == nil
	}
	for i, key := range keys[:4] {
		if accepts(data, key) != (i < 3) {
			t.Errorf("key %d is judged wrongly", i)
		}
		for from, to := range map[string]string{`"percent": 10`: `"percent": 90`, `"live"`: `"qa"`, `"format"`: `"Cosignatures": [], "format"`} {
			if accepts(bytes.Replace(data, []byte(from), []byte(to), 1), key) {
				t.Errorf("key %d vouches for %s", i, to)
			}
		}
	}
	if _, err := head.Encode(keys...); err == nil {
		t.Error("too many keys signed")
	}
	flood := bytes.Replace(data, []byte(`"cosignatures": [`), []byte(`"cosignatures": ["","","","","","",`), 1)
	if _, err := DecodeHead(flood); err == nil {
		t.Error("a head with too many signatures was read")
	}
}

func TestVersionsAreOrderedAsInSemVer(t *testing.T) {
	ordered := []string{"", "0.9", "1.0.0-2", "1.0.0-10", "1.0.0-beta", "1.0.0-beta.1", "v1+build", "1.0.0.1", "1.9", "1.10", "20301224000000000000000"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := CompareVersions(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("%q against %q: %d", a, b, got)
			}
		}
	}
	if CheckVersion("1.x") == nil || CheckVersion("v1.2-rc.1+5") != nil {
		t.Error("CheckVersion is wrong")
	}
}

// FuzzHead checks that only what was signed verifies.
func FuzzHead(f *testing.F) {
	want := signedHead(f)
	f.Add(want)
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := DecodeHead(data)
		if err != nil {
			return
		}
		_, _ = h.IndexFor("1.2")
		if got, _ := h.Encode(testKey); h.Verify(testKeys) == nil && !bytes.Equal(got, want) {
			t.Errorf("this verifies:\n%s", got)
		}
	})
}
