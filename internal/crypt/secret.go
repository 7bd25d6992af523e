// Package crypt holds the keys of an encrypted store, and encrypts the parts of its files.
//
//	the user's Key --encrypts--> the store's key, in an Envelope
//	the store's key + a purpose = a Secret
//	a Secret + a random Seed --HKDF-SHA-256--> the AES-256-GCM key of one file
//
// A part's nonce is its offset in its file. No key meets a nonce twice, because only an Encrypter
// encrypts, each draws a seed of its own, and it takes offsets only in ascending order. A stored seed
// gives a Decrypter and nothing else, so no file is ever written to again under its key.
//
// A nil Key, Keyring or Secret stands for a store that is not encrypted. Key material is always behind
// a second pointer, which keeps it out of what fmt prints. docs/encryption.md has the design.
package crypt

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/winnow/winnow/internal/base"
)

// Sizes in bytes.
const (
	KeySize  = 32
	SeedSize = 32
	TagSize  = 16 // by which encryption lengthens a part
)

// VersionFlag is set in the version of an encrypted file, where it also stops the first release.
const VersionFlag = 1 << 8

// ErrKey is exported and documented by the root package.
var ErrKey = errors.New("winnow: wrong encryption key")

// A Seed is the random and public number that gives a file a key of its own.
type Seed [SeedSize]byte

// A Secret yields the keys of one kind of file.
type Secret struct {
	key     *[KeySize]byte
	purpose string // without a zero byte
}

// derive returns n bytes that depend on all of the secret, seed and header.
func (s *Secret) derive(seed, header []byte, n int) []byte {
	return must(hkdf.Key(sha256.New, s.key[:], seed, "winnow "+s.purpose+"\x00"+string(header), n))
}

// must is for the calls that fail only on a length, which is constant here, and in Go's mode
// fips140=only, in which NewKey gives no key.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Sum authenticates a message that stays readable.
func (s *Secret) Sum(message []byte) []byte { return sum(s.derive(nil, nil, KeySize), message) }

func sum(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// Version returns what a file of some format stores as its version.
func (s *Secret) Version(format uint32) uint32 {
	if s == nil {
		return format
	}
	return format | VersionFlag
}

// Format undoes Version. A file that is not encrypted is damage where s is not nil, since anybody can write one.
func (s *Secret) Format(name string, version uint32) (uint32, error) {
	format, encrypted := version&^VersionFlag, version&VersionFlag != 0
	switch err := base.CheckVersion(name, format); {
	case err != nil:
		return 0, err
	case encrypted && format < base.Format2:
		return 0, base.Corrupt(name, 0, "its format has no encryption")
	case encrypted && s == nil:
		return 0, MissingKey(name)
	case !encrypted && s != nil:
		return 0, base.Corrupt(name, 0, "it is not encrypted, as the rest of the store is")
	}
	return format, nil
}

// MissingKey returns the ErrKey for something encrypted that was to be read without a key.
func MissingKey(name string) error {
	return fmt.Errorf("%w: %s is encrypted, and no key was given", ErrKey, name)
}

// NeedlessKey returns the ErrKey for something plain that was to be read with a key.
func NeedlessKey(name string) error {
	return fmt.Errorf("%w: a key was given, but %s is not encrypted", ErrKey, name)
}

// WrongKey returns the ErrKey for something that has its checksum, and that the key does not decrypt.
func WrongKey(name string) error {
	return fmt.Errorf("%w: %s is encrypted under another", ErrKey, name)
}
