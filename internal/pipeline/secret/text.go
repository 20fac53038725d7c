package secret

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A rule finds one kind of secret in text.
type rule struct {
	kind string

	// starts lists the first four bytes of every match, in any letter case. The pattern is
	// tried only there, so a search is one quick pass.
	starts string

	// If pattern has a group, that must also look machine-made. If it starts with \b, no letter may come before.
	pattern string
}

const (
	is       = `["']?[ \t]*[=:][ \t]*["']?`
	keyBytes = `[A-Za-z0-9+/\\]{40}`

	// keyRun is longer than the name of any button.
	keyRun = `[A-Za-z0-9+/]{20,}`

	// The members of an Azure service principal.
	azureID       = `"(?:appId|tenant)"\s*:\s*"[0-9a-fA-F-]{36}"`
	azurePassword = `"password"\s*:\s*"[^\s"$<{][^\s"]{15,}"`
)

var rules = []rule{
	// Between its first line and its bytes a key may have headers, in any quoting.
	{privateKey, "BEGI", `BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?----(?s:.{0,300}?)` + keyBytes},
	{privateKey, "PRIV", `private_key"\s*:\s*"-----BEGIN`},
	// The same in base64, as CI variables and Kubernetes hold it: plain, RSA, EC and OpenSSH.
	{privateKey, "LS0T", `LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFURS|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)`},
	{privateKey, "PUTT", `PuTTY-User-Key-File-\d: `},
	{privateKey, "AGE-", `AGE-SECRET-KEY-1[A-Z0-9]{58}`},
	{bundleKey, "SATC", `satchel-bundle-key-[0-9a-fA-F]{64}`},
	{privateKey, "<INV", `<InverseQ>` + keyBytes},                                          // .NET
	{privateKey, `"KTY`, `"kty"\s*:[^{}]*"d"\s*:\s*"[\w-]{40}`},                            // JWK
	{privateKey, `"D":`, `"d":\s*"[\w-]{40,}"[^{}]*"kty"\s*:`},                             // JWK, sorted
	{credentials, "SECR", `(?i:secret[_-]?access[_-]?key)` + is + `[A-Za-z0-9+/]{16}`},     // AWS and its like
	{credentials, "AKIA", `AKIA[A-Z0-9]{16}\W{1,3}` + keyBytes},                            // AWS, as CSV
	{credentials, "ACCO", `AccountKey=` + keyBytes},                                        // Azure
	{credentials, `"APP "TEN`, azureID + `[^{}]*` + azurePassword},                         // Azure, as JSON
	{credentials, `"PAS`, azurePassword + `[^{}]*` + azureID},                              // the same, in another order
	{credentials, "SECR", `(?i:secret[_-]?key)` + is + `[A-Za-z0-9+/]{40}(?:["'\s]|$)`},    // s3cmd and its like
	{credentials, "ACCO", `account` + is + `[0-9a-f]{12,}\s+key` + is + keyRun},            // rclone, for B2
	{credentials, "STOR", `storePassword=[^\s$]\S{5,}(?m:\r?$)`},                           // Android's signing
	{credentials, "MACH", `machine \S+\.\w+\s+login \S+\s+password \S`},                    // netrc
	{credentials, `"AUT`, `"auths"\s*:\s*\{[^}]*"auth"\s*:\s*"[A-Za-z0-9+/]{12}`},          // Docker
	{credentials, "POST MYSQ MONG", `(?:postgres(?:ql)?|mysql|mongodb(?:\+srv)?)` + login}, // a database

	{credentials, "GHP_ GHO_ GHS_ GHU_", `gh[posu]_[A-Za-z0-9]{36}`},
	{credentials, "GITH GLPA XOXB XOXP SK_L RK_L SK-A SK-P", `\b(?:github_pat_|glpat-|xox[bp]-|[sr]k_live_|sk-ant-|sk-proj-)([\w-]{20,})`},
	{credentials, "CLIE REFR _AUT", `(?i:client_?secret|refresh_?token|_authToken)` + is + `([\w.~/+-]{20,})`},
	{credentials, "SECR PASS TOKE API_", `(?:SECRET(?:_KEY)?|PASSWORD|TOKEN|API_KEY)=["']?([\w.~/+-]{16,})`},
}

// login matches the part of a URL that has a password, unless that is a placeholder.
const login = `://[^\s:/@]*:[^\s/@$<{%][^\s/@]*@`

var (
	// keyFile is the start of a file that is a key, however short.
	keyFile = regexp.MustCompile(`^\W*-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{4}`)

	// In a file of environment variables or of credentials, any password counts. Elsewhere
	// PASSWORD=Passwort is a translation, or the answer to a riddle.
	settingsName  = regexp.MustCompile(`(^|\.)env(\.|$)|^credentials$|^rclone\.conf$|\.tfvars$`)
	secretSetting = regexp.MustCompile(`(?im)^\W*(?:export +)?(?:\w*_)?(?:secret|password|passwd|pass|pwd|token|` +
		`(?:api|access|secret|private|signing|license|auth)_?key)[ \t]*=[ \t]*["']?[^\s"'$<#][^\s"']{3}|` + login)

	// There any other key counts too, if its value is no word and its name does not call it public.
	keySetting = regexp.MustCompile(`(?im)^\W*(?:export +)?(\w*)key` + is + `(?:\w+[_-])?(` + keyRun + `)["']?[ \t\r]*(?:#|$)`)
	publicName = regexp.MustCompile(`(?i)pub`)
)

func hasSecretSetting(text []byte) bool {
	return secretSetting.Match(text) || slices.ContainsFunc(keySetting.FindAllSubmatch(text, -1), func(found [][]byte) bool {
		return !publicName.Match(found[1]) && digits.Match(found[2])
	})
}

// inText searches a part of a text.
func inText(name string, text []byte) string {
	if keyFile.Match(text[:min(len(text), sniffSize)]) {
		return privateKey
	}
	matchers, mayStart := compiled()
	var last uint32 // the last four bytes
	for i, b := range text {
		if last = last<<8 | uint32(b); !mayStart[slotOf(last)] {
			continue
		}
		for _, m := range matchers[last|anyCase] {
			inWord := i >= 4 && unicode.IsLetter(rune(text[i-4]))
			if (!m.startsWord || !inWord) && m.matches(text[max(i-3, 0):min(len(text), i+overlap/2)]) {
				return m.kind
			}
		}
	}
	if settingsName.MatchString(name) && hasSecretSetting(text) {
		return credentials
	}
	return ""
}

type matcher struct {
	kind       string
	pattern    *regexp.Regexp
	startsWord bool
}

func (m matcher) matches(text []byte) bool {
	found := m.pattern.FindSubmatch(text)
	return len(found) == 1 || found != nil && looksGenerated(found[1])
}

// looksGenerated tells a token from words such as "TheCakeIsALie2024": digits are spread through it.
func looksGenerated(value []byte) bool { return len(digits.FindAll(value, 3)) == 3 }

var digits = regexp.MustCompile(`\d[A-Za-z]|\d$`)

// anyCase is the bit in each of four bytes by which ASCII letters differ in case.
const anyCase = 0x20202020

const slotBits = 14

func slotOf(word uint32) uint32 { return (word | anyCase) * 0x9e3779b1 >> (32 - slotBits) }

// compiled returns the rules by their starts, and a filter that spares nearly every byte a look there.
var compiled = sync.OnceValues(func() (map[uint32][]matcher, *[1 << slotBits]bool) {
	byStart, filter := map[uint32][]matcher{}, new([1 << slotBits]bool)
	for _, r := range rules {
		m := matcher{r.kind, regexp.MustCompile(`^` + r.pattern), strings.HasPrefix(r.pattern, `\b`)}
		for start := range strings.FieldsSeq(r.starts) {
			word := binary.BigEndian.Uint32([]byte(start)) | anyCase
			byStart[word], filter[slotOf(word)] = append(byStart[word], m), true
		}
	}
	return byStart, filter
})
