package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func keyOf(b byte) *Key { return must(NewKey(bytes.Repeat([]byte{b}, KeySize))) }

// decryptAsDocumented follows docs/encryption.md, with none of the package's code.
func decryptAsDocumented(secret, seed []byte, info string, offset byte, stored []byte) []byte {
	keys := must(hkdf.Key(sha256.New, secret, seed, info, 64))
	aead := must(cipher.NewGCM(must(aes.NewCipher(keys[:32]))))
	return must(aead.Open(nil, []byte{offset, 11: 0}, stored, nil))
}

func TestTheKeysAreDerivedAsDocumented(t *testing.T) {
	ring := NewKeyring(keyOf(7))
	envelope := ring.Envelope()
	content := decryptAsDocumented(bytes.Repeat([]byte{7}, 32), envelope[:32], "winnow envelope\x00", 0, envelope[32:])
	e := ring.Log(12).NewEncrypter([]byte("header"))
	info := fmt.Sprintf("winnow log %x 12\x00header", content[32:])
	if got := decryptAsDocumented(content[:32], e.Seed[:], info, 200, e.Encrypt(nil, []byte("record"), 200)); string(got) != "record" {
		t.Errorf("got %q", got)
	}
}

func TestAPartDecryptsOnlyInItsOwnPlace(t *testing.T) {
	ring, header := NewKeyring(keyOf(1)), []byte("header")
	e := ring.Log(5).NewEncrypter(header)
	stored := e.Encrypt(nil, []byte("content"), 40)
	own := ring.WithKey(keyOf(2)).Log(5).Decrypter(e.Seed, header)
	if got, ok := own.Decrypt([]byte("the "), stored, 40); !ok || string(got) != "the content" || !bytes.Equal(own.Sum(header), e.Sum(header)) {
		t.Fatalf("got %q", got)
	}
	if _, ok := own.Decrypt(nil, stored, 41); ok {
		t.Error("it decrypts at another offset")
	}
	for name, d := range map[string]*Decrypter{
		"number":  ring.Log(6).Decrypter(e.Seed, header),
		"copy":    ring.ForCopy().Log(5).Decrypter(e.Seed, header),
		"store":   NewKeyring(keyOf(1)).Log(5).Decrypter(e.Seed, header),
		"purpose": ring.Manifest().Decrypter(e.Seed, header),
		"header":  ring.Log(5).Decrypter(e.Seed, []byte("Header")),
		"file":    ring.Log(5).NewEncrypter(header).Decrypter,
	} {
		if _, ok := d.Decrypt(nil, stored, 40); ok || bytes.Equal(d.Sum(header), e.Sum(header)) {
			t.Errorf("another %s has the same keys", name)
		}
	}
}

func TestAnOffsetIsNeverEncryptedTwice(t *testing.T) {
	e := NewKeyring(keyOf(1)).Tables().NewEncrypter(nil)
	e.Encrypt(nil, nil, 8)
	defer func() {
		if recover() == nil {
			t.Error("it was")
		}
	}()
	e.Encrypt(nil, nil, 8)
}

func TestOnlyTheRightKeyOpensAnEnvelope(t *testing.T) {
	envelope := NewKeyring(keyOf(1)).Envelope()
	for cause, c := range map[string]struct {
		envelope *Envelope
		key      *Key
	}{"under another": {envelope, keyOf(2)}, "no key was given": {envelope, nil}, "is not encrypted": {nil, keyOf(1)}} {
		if _, err := OpenKeyring("it", c.envelope, c.key); !errors.Is(err, ErrKey) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	for _, size := range []int{0, 16, 31, 33, 64} {
		if _, err := NewKey(make([]byte, size)); !errors.Is(err, ErrKey) {
			t.Errorf("a key of %d bytes gives %v", size, err)
		}
	}
}

func TestAKeyIsRefusedWhereOnlyFIPSIsAllowed(t *testing.T) {
	if fips140.Enforced() {
		if _, err := NewKey(bytes.Repeat([]byte{1}, KeySize)); !errors.Is(err, errors.ErrUnsupported) {
			t.Fatal(err)
		}
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "GODEBUG=fips140=only")
	if out, err := child.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAVersionSaysWhetherItsFileIsEncrypted(t *testing.T) {
	secret := keyOf(1).Stream()
	for _, c := range []struct {
		secret  *Secret
		version uint32
		want    error
	}{
		{nil, base.Format2, nil},
		{secret, secret.Version(base.Format2), nil},
		{nil, secret.Version(base.Format2), ErrKey},
		{secret, base.Format2, base.ErrCorrupt},
		{secret, secret.Version(base.Format1), base.ErrCorrupt},
		{nil, secret.Version(base.FormatVersion + 1), base.ErrVersion},
	} {
		if format, err := c.secret.Format("it", c.version); !errors.Is(err, c.want) || err == nil && format != base.Format2 {
			t.Errorf("version %#x gives %d and %v, want %v", c.version, format, err, c.want)
		}
	}
}

func TestNoKeyIsPrinted(t *testing.T) {
	key := keyOf(0xAB)
	ring := NewKeyring(key)
	for _, verb := range []string{"%v", "%+v", "%#v", "%x", "%d"} {
		printed := fmt.Sprintf(strings.Repeat(verb, 4), key, ring, key.Stream(), ring.Tables())
		for _, secret := range [][]byte{key.bytes[:8], ring.store[:8]} {
			if spelt := strings.Trim(strings.TrimPrefix(fmt.Sprintf(verb, secret), "[]byte"), "[]{}"); strings.Contains(printed, spelt) {
				t.Errorf("%s prints %s", verb, printed)
			}
		}
	}
}

// FuzzEnvelope checks that no envelope opens but the one that was made.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{1})
	f.Add(append(make([]byte, len(Envelope{})-1), 0x80))
	ring := NewKeyring(keyOf(1))
	f.Fuzz(func(t *testing.T, flips []byte) {
		envelope := *ring.Envelope()
		for i, b := range flips[:min(len(flips), len(envelope))] {
			envelope[i] ^= b
		}
		opened, err := OpenKeyring("it", &envelope, keyOf(1))
		if same := envelope == *ring.Envelope(); !same && !errors.Is(err, ErrKey) || same && (err != nil || !slices.Equal(opened.store[:], ring.store[:])) {
			t.Fatalf("got %v", err)
		}
	})
}
