package crypt

import (
	"crypto/fips140"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
)

// A Key is the user's. It encrypts envelopes and backup streams, and no file of a store.
type Key struct{ bytes *[KeySize]byte }

// NewKey copies b. Only nil means no key, so that an empty setting does not give a plain store in silence.
func NewKey(b []byte) (*Key, error) {
	if b == nil {
		return nil, nil
	}
	if len(b) != KeySize {
		return nil, fmt.Errorf("%w: it has %d bytes instead of %d", ErrKey, len(b), KeySize)
	}
	if [KeySize]byte(b) == [KeySize]byte{} {
		return nil, fmt.Errorf("%w: it is all zeros, so it was wiped or never filled", ErrKey)
	}
	if fips140.Enforced() {
		return nil, fmt.Errorf("winnow: GODEBUG=fips140=only does not allow the nonces of an encrypted store: %w", errors.ErrUnsupported)
	}
	return &Key{new([KeySize]byte(b))}, nil
}

// Stream returns the secret of backup streams.
func (k *Key) Stream() *Secret {
	if k == nil {
		return nil
	}
	return &Secret{k.bytes, "stream"}
}

func (k *Key) envelopes() *Secret { return &Secret{k.bytes, "envelope"} }

const copyIDSize = 8

// An Envelope is a store's key and the ID of its copy, encrypted under the user's key.
type Envelope [SeedSize + KeySize + copyIDSize + TagSize]byte

// A Keyring is the keys of one store. It never changes.
type Keyring struct {
	user  *Key
	store *[KeySize]byte
	// copyID tells a store from its checkpoints and restores, which have its key and go on to use the
	// same numbers for their logs.
	copyID   [copyIDSize]byte
	envelope Envelope
}

// NewKeyring returns the keys for a new store.
func NewKeyring(user *Key) *Keyring {
	if user == nil {
		return nil
	}
	r := &Keyring{user: user, store: new([KeySize]byte)}
	rand.Read(r.store[:])
	return r.ForCopy()
}

// OpenKeyring returns the keys in the envelope of the file with some name, or an ErrKey. The envelope is
// nil if the file has none, and has otherwise passed a checksum.
func OpenKeyring(name string, envelope *Envelope, user *Key) (*Keyring, error) {
	switch {
	case envelope == nil && user == nil:
		return nil, nil
	case envelope == nil:
		return nil, NeedlessKey(name)
	case user == nil:
		return nil, MissingKey(name)
	}
	content, ok := user.envelopes().Decrypter(Seed(envelope[:]), nil).Decrypt(nil, envelope[SeedSize:], 0)
	if !ok {
		return nil, WrongKey(name)
	}
	return &Keyring{user, (*[KeySize]byte)(content), [copyIDSize]byte(content[KeySize:]), *envelope}, nil
}

// WithKey returns the same keys in an envelope for another user's key.
func (r *Keyring) WithKey(user *Key) *Keyring {
	e := user.envelopes().NewEncrypter(nil)
	envelope := e.Encrypt(slices.Clone(e.Seed[:]), slices.Concat(r.store[:], r.copyID[:]), 0)
	return &Keyring{user, r.store, r.copyID, Envelope(envelope)}
}

// ForCopy returns the keys for a store that shares tables and blob files with r's, and no logs.
func (r *Keyring) ForCopy() *Keyring {
	if r == nil {
		return nil
	}
	own := Keyring{store: r.store}
	rand.Read(own.copyID[:])
	return own.WithKey(r.user)
}

// Key returns the user's key.
func (r *Keyring) Key() *Key {
	if r == nil {
		return nil
	}
	return r.user
}

// Envelope returns what the manifest stores of the keys.
func (r *Keyring) Envelope() *Envelope {
	if r == nil {
		return nil
	}
	return &r.envelope
}

func (r *Keyring) secret(purpose string) *Secret {
	if r == nil {
		return nil
	}
	return &Secret{r.store, purpose}
}

// Tables returns the secret of tables.
func (r *Keyring) Tables() *Secret { return r.secret("table") }

// Blobs returns the secret of blob files.
func (r *Keyring) Blobs() *Secret { return r.secret("blob") }

// Manifest returns the secret of manifests.
func (r *Keyring) Manifest() *Secret { return r.secret("manifest") }

// Bucket returns the secret of what a bucket holds besides the store's files.
func (r *Keyring) Bucket() *Secret { return r.secret("bucket") }

// Log returns the secret of one log. The manifest names a log only by its number, so that is part of its key.
func (r *Keyring) Log(number uint64) *Secret {
	if r == nil {
		return nil
	}
	return r.secret(fmt.Sprintf("log %x %d", r.copyID, number))
}
