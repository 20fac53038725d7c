package secret

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

// What a file can hold.
const (
	privateKey  = "a private key"
	bundleKey   = "the key of a locked bundle"
	keyStore    = "a store of keys or passwords"
	credentials = "an account's password or key"
)

const (
	derSequence = "\x30"
	javaStore   = "\xfe\xed\xfe\xed"
	jceStore    = "\xce\xce\xce\xce"
	keePass     = "\x03\xd9\xa2\x9a"

	// OpenPGP's tags for a secret key: with a length of one byte, of two, and in the new format.
	pgpShortKey, pgpLongKey, pgpNewKey = "\x94", "\x95", "\xc5"

	// Object identifiers in DER. The last two are the starts of several.
	pkcs12KeyBag      = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x01"
	pkcs12ShroudedBag = "\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02"
	passwordCipher    = "\x2a\x86\x48\x86\xf7\x0d\x01\x05"
	javaKeyCipher     = "\x2b\x06\x01\x04\x01\x2a\x02"
)

// mayBeKeyFile reports whether inKeyFile needs more of a file than this start.
func mayBeKeyFile(start []byte) bool {
	return hasPrefix(start, derSequence, javaStore, jceStore, pgpShortKey, pgpLongKey, pgpNewKey)
}

// secretName matches files whose content is opaque: key stores, and the logins of the tools
// that upload to itch.io and Steam. It lacks .pfx and .key, which games use for other things.
var secretName = regexp.MustCompile(`\.(keystore|jks|bks|p12)$|^butler_creds$|^ssfn\d+$`)

// inKeyFile recognises the binary formats for keys.
func inKeyFile(name string, data []byte) string {
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	switch {
	case hasPrefix(data, javaStore, jceStore):
		const firstEntry, certificate = 12, "\x00\x00\x00\x02"
		if hasPrefix(data[min(firstEntry, len(data)):], certificate) && !has(javaKeyCipher) {
			return "" // a list of whom to trust
		}
		return keyStore
	case hasPrefix(data, keePass), hasPrefix(data, derSequence) && (has(pkcs12KeyBag) || has(pkcs12ShroudedBag)):
		return keyStore
	case isDERKey(data), isPGPKey(data):
		return privateKey
	case !secretName.MatchString(name):
		return ""
	case path.Ext(name) == "":
		return credentials
	}
	return keyStore
}

// isDERKey recognises PKCS #1, PKCS #8 and SEC 1. Each is one sequence that fills the file, and
// starts with a version of 0 or 1, or with a cipher. No certificate or public key does.
func isDERKey(data []byte) bool {
	const smallest = 48 // an Ed25519 key
	if len(data) < smallest || !hasPrefix(data, derSequence) {
		return false
	}
	length, body := int(data[1]), data[2:]
	switch length {
	case 0x81:
		length, body = int(body[0]), body[1:]
	case 0x82:
		length, body = int(body[0])<<8|int(body[1]), body[2:]
	}
	return length == len(body) && (hasPrefix(body, "\x02\x01\x00", "\x02\x01\x01") || hasPrefix(body[4:], passwordCipher))
}

// isPGPKey recognises the packet of a secret key, of a known version and algorithm, and straight
// after it that of a user ID or a signature.
func isPGPKey(data []byte) bool {
	const smallest = 38
	if len(data) < smallest || !hasPrefix(data, pgpShortKey, pgpLongKey, pgpNewKey) {
		return false
	}
	length, body := int(data[1]), data[2:]
	switch {
	case hasPrefix(data, pgpLongKey):
		length, body = length<<8|int(body[0]), body[1:]
	case hasPrefix(data, pgpNewKey) && length >= 192:
		length, body = (length-192)<<8+int(body[0])+192, body[1:]
	}
	return length >= smallest && length < len(body) && startsPGPKey(body) && hasPrefix(body[length:], "\xb4", "\xcd", "\x88", "\x89", "\xc2")
}

// startsPGPKey looks at a packet's version, algorithm and the start of its key, closely enough
// that random bytes do not pass.
func startsPGPKey(body []byte) bool {
	algorithm, key := body[5:], body[6:]
	switch {
	case hasPrefix(body, "\x05", "\x06"): // the key's length comes first, in four bytes
		return hasPrefix(key, "\x00\x00")
	case body[0] != 4:
		return false
	case hasPrefix(algorithm, "\x01", "\x11"): // RSA and DSA start with a number of bits
		return hasPrefix(key, "\x04\x00", "\x08\x00", "\x0c\x00", "\x10\x00", "\x20\x00")
	}
	// ECDSA and EdDSA start with a curve's object identifier.
	return hasPrefix(algorithm, "\x13", "\x16") && hasPrefix(key, "\x09\x2b", "\x08\x2a", "\x05\x2b", "\x03\x2b")
}

func hasPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(string(data[:min(len(data), len(p))]), p) })
}
