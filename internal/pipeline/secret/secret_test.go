package secret

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func armour(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

// token is made up here, so that no scanner takes this file for a leak.
func token(length int) string { return strings.Repeat("x7Kq2mZ9", 20)[:length] }

// pgpKey returns an OpenPGP packet with that header and length, and then a user ID.
func pgpKey(header string, length int) string {
	return header + "\x04\x65\x00\x00\x00\x16\x09\x2b" + sample.Noise(1, length-8) + "\xb4\x03Ana"
}

const guid = `"00000000-1111-2222-3333-444444444444"`

func utf16(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }

var (
	edKey       = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	pkcs8       = must(x509.MarshalPKCS8PrivateKey(edKey))
	publicKey   = must(x509.MarshalPKIXPublicKey(edKey.Public()))
	certificate = must(x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), edKey.Public(), edKey))
	javaHeader  = javaStore + "\x00\x00\x00\x02\x00\x00\x00\x02"
)

func TestSecretsAreFoundUnderAnyName(t *testing.T) {
	key := armour("PRIVATE KEY", pkcs8)
	pkcs1 := x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 1024)))
	sec1 := must(x509.MarshalECPrivateKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	inBase64 := func(text string) string { return "key: " + base64.StdEncoding.EncodeToString([]byte(text)) }
	for want, contents := range map[string][]string{
		privateKey: {
			key, "\ufeff" + key, utf16(key), "\xff\xfe" + utf16(key), "key=" + strings.ReplaceAll(key, "\n", " "),
			armour("CERTIFICATE", certificate) + armour("RSA PRIVATE KEY", pkcs1),
			"note\n" + armour("OPENSSH PRIVATE KEY", pkcs1), "note\n" + armour("PGP PRIVATE KEY BLOCK", pkcs1),
			"\n#\n" + strings.Replace(armour("RSA PRIVATE KEY", pkcs1), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
			string(must(json.Marshal(map[string]string{"type": "service_account", "k": key}))),
			sample.Text(1, 3*window-20) + key,
			inBase64(key), inBase64(armour("RSA PRIVATE KEY", pkcs1)), inBase64(armour("EC PRIVATE KEY", sec1)), inBase64(armour("OPENSSH PRIVATE KEY", sec1)),
			string(pkcs8), string(pkcs1), string(sec1), "\x30\x40\x30\x0b\x06\x09" + passwordCipher + sample.Noise(1, 52),
			pgpKey("\x94\x58", 88), pgpKey("\x95\x05\x58", 1368), pgpKey("\xc5\x58", 88), pgpKey("\xc5\xc4\x98", 1368),
			"PuTTY-User-Key-File-3: ssh-ed25519\n", "AGE-SECRET-KEY-1" + strings.ToUpper(token(58)), "<RSAKeyValue><InverseQ>" + token(60),
			`{"kty": "EC", "d": "` + token(43) + `"}`, `{"d": "` + token(43) + `", "kty": "EC"}`,
		},
		keyStore: {
			javaHeader + "\x00\x00\x00\x01", javaHeader + "\x00\x00\x00\x02" + string(certificate) + javaKeyCipher,
			"\x30\x82\x0a\x00\x02\x01\x03" + sample.Noise(1, 900) + pkcs12ShroudedBag, keePass,
		},
		credentials: {
			"[default]\naws_secret_access_key = " + token(40), `{"SecretAccessKey": "` + token(40) + `"}`,
			"Access key ID,Secret access key\nAKIA" + strings.ToUpper(token(16)) + "," + token(40),
			"AccountName=a;AccountKey=" + token(86), `{"client_secret": "` + token(24) + `"}`, "storePassword=hunter22\r\n",
			"access_key = AKIA" + strings.ToUpper(token(16)) + "\nuse_https = True\nsecret_key = " + token(40) + "\n",
			`{"appId": ` + guid + `, "displayName": "ci", "password": "` + token(34) + `"}`, `{"password": "` + token(34) + `", "tenant": ` + guid + `}`,
			"[b2]\ntype = b2\naccount = " + strings.Repeat("0a1", 8) + "\nkey = K001" + token(27),
			"machine example.com login me password x", `{"auths": {"example.com": {"auth": "` + token(20) + `"}}}`,
			"db: postgres://game:hunter2@db.example.com/game", "ghp_" + token(36), "sk_live_" + token(24), "export STEAM_API_KEY=" + token(32),
		},
	} {
		for _, content := range contents {
			if got := In("level.dat", []byte(content)); got != want {
				t.Errorf("%.60q holds %q, want %q", content, got, want)
			}
		}
	}
}

func TestANameCountsWhereContentCannotTell(t *testing.T) {
	for name, content := range map[string]string{
		"a/Release.keystore": sample.Noise(1, 500), "a.p12": "", "butler_creds": token(40), "ssfn123": sample.Noise(1, 2048),
		"prod2.env": "STRIPE_KEY=abcd1234" + "efgh5678ijkl\r\n", "rclone.conf": "key = K001" + token(27) + "\naccount = a",
		"prod.env": "PORT=80\r\nexport DB_PASSWORD='hunter2'\r\n", "env.local": "\ufeffapikey = abcd", "a.env": "CACHE=redis://:hunter2@host",
	} {
		if In(name, []byte(content)) == "" {
			t.Errorf("%s passed", name)
		}
		if got := In("level.dat", []byte(content)); got != "" {
			t.Errorf("under another name, %s holds %s", name, got)
		}
	}
}

func TestOrdinaryFilesRaiseNoAlarm(t *testing.T) {
	for name, content := range map[string]string{
		"server.pem": armour("PUBLIC KEY", publicKey), "ca.pem": strings.Repeat(armour("CERTIFICATE", certificate), 200),
		"ca.der": string(certificate), "key.der": string(publicKey), "id_ed25519.pub": "ssh-ed25519 " + token(68), "release.pub": token(64),
		"trust.jks":  javaHeader + "\x00\x00\x00\x02" + string(certificate),
		"jwks.json":  `{"keys": [{"kty": "RSA", "n": "` + token(80) + `"}]}`,
		"guard.txt":  "The password is swordfish.\npassword: swordfish\nIt began -----BEGIN RSA PRIVATE KEY----- and then the screen went dark.",
		"de.ini":     "PASSWORD=Passwort\nTOKEN=Spielmarke\nSECRET=TheCakeIsALie2024\nclient_secret=Geheimnis_des_Kunden_eingeben",
		"door.json":  `{"password": "1234", "secret": true, "token": "gold_token_01", "key": "` + token(32) + `"}`,
		"level.lua":  `SECRET_LEVEL = "level_12_cave_03_part_4"`,
		"forest.env": "fog=0.5\nJUMP_KEY=space\nSECRET_ROOMS=1000\nMAX_TOKEN=3\nAPI_KEY=\nPASSWORD=${PASSWORD}\nCOMPASS=north",
		"input.env":  "FIRE_KEY=Joystick1Button10\nLEVEL_KEY=level_12_cave_03_part_4\nICON_KEY=sprites/items/keys/gold1.png\nPUBLIC_KEY=" + token(64),
		"items.json": `{"secret_key": "A small brass key that opens the hidden door", "appId": ` + guid + `, "password": "swordfish"}`,
		"public.gpg": pgpKey("\x98\x33", 51), "tiles.bin": pgpKey("\x94\x57", 88),
		"noise.bin":   strings.Replace(pgpKey("\x94\x58", 88), "\x09\x2b", "\x71\xc3", 1),
		"symbols.txt": "_ZN15Collector24phase1_mark_live_objectsEv_ZN19Parallel22initialize_region_dataEm_ZN10Block",
		"studio.env":  "\x86\x16\x87\x96\xf6\xd6\x96\x36",
		"sparks.pfx":  "emitter { rate = 3 }",
		"door.key":    "brass",
		"signed.json": `"https://example.com/a?X-Amz-Credential=AKIA` + strings.ToUpper(token(16)) + `%2F2030"`,
		"zero.csv":    "0,0,0,1", "empty": "",
	} {
		if got := In(name, []byte(content)); got != "" {
			t.Errorf("%s holds %s", name, got)
		}
	}
}

func TestTheCorpusRaisesNoAlarm(t *testing.T) {
	for name, content := range sample.Read(t, testenv.Corpus(t)) {
		if got := In(name, []byte(content)); got != "" {
			t.Errorf("%s holds %s", name, got)
		}
	}
}

func FuzzIn(f *testing.F) {
	f.Add(pkcs8)
	f.Add([]byte(javaHeader))
	f.Fuzz(func(t *testing.T, data []byte) {
		if In("a.env", append([]byte(armour("PRIVATE KEY", pkcs8)+strings.Repeat("\n", sniffSize)), data...)) != privateKey {
			t.Error("what follows a key hid it")
		}
		In("a.env", data)
	})
}

func BenchmarkText(b *testing.B) {
	text := []byte(strings.Repeat(sample.Text(1, 1000)+"The secret password begins the story.", 4000))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		In("a.txt", text)
	}
}
