package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"sync"
)

// DecrypterSize is about the memory that a Decrypter takes.
const DecrypterSize = 1024

// A Decrypter reads the parts of one file. It is safe for concurrent use.
type Decrypter struct {
	aead   cipher.AEAD
	sumKey *[KeySize]byte
}

// Decrypter returns the decrypter of the file that has seed. Header is what the file says in plain
// bytes besides. It goes into the key, so no part decrypts once it is changed.
func (s *Secret) Decrypter(seed Seed, header []byte) *Decrypter {
	return newDecrypter(s.derive(seed[:], header, 2*KeySize))
}

func newDecrypter(keys []byte) *Decrypter {
	return &Decrypter{must(cipher.NewGCM(must(aes.NewCipher(keys[:KeySize])))), (*[KeySize]byte)(keys[KeySize:])}
}

// A nonce is an offset, and four zeros.
type nonce [12]byte

// nonces spares each call an allocation, since what is passed to an AEAD escapes.
var nonces = sync.Pool{New: func() any { return new(nonce) }}

// Decrypt appends to dst the content of the part that is stored at offset. Either dst is stored[:0],
// or its capacity is apart from stored. After a failure that capacity holds nothing of use.
func (d *Decrypter) Decrypt(dst, stored []byte, offset int64) (_ []byte, ok bool) {
	n := nonces.Get().(*nonce)
	binary.LittleEndian.PutUint64(n[:], uint64(offset))
	dst, err := d.aead.Open(dst, n[:], stored, nil)
	nonces.Put(n)
	return dst, err == nil
}

// Sum authenticates a message of the file that stays readable. It has no nonce, so it suits one that may
// be written twice in the same place.
func (d *Decrypter) Sum(message []byte) []byte { return sum(d.sumKey[:], message) }

// An Encrypter writes the parts of one new file. It is not safe for concurrent use.
type Encrypter struct {
	*Decrypter
	Seed Seed // for the file to store

	nonce   nonce
	next    int64 // the least offset that has not been used
	observe func(offset int64)
}

// NewEncrypter returns an encrypter with a new key. See Secret.Decrypter for header.
func (s *Secret) NewEncrypter(header []byte) *Encrypter {
	e := new(Encrypter)
	rand.Read(e.Seed[:])
	keys := s.derive(e.Seed[:], header, 2*KeySize)
	e.Decrypter, e.observe = newDecrypter(keys), observerOf(keys[:KeySize])
	return e
}

// Encrypt appends to dst the part that is to be stored at offset. Either dst ends where content
// begins, or its capacity is apart from content.
//
// It panics unless offset is above all before it. That would be a bug in the caller, and to go on
// would give away both parts.
func (e *Encrypter) Encrypt(dst, content []byte, offset int64) []byte {
	if e.observe != nil {
		e.observe(offset)
	}
	if offset < e.next {
		panic("winnow: an offset is encrypted out of order")
	}
	e.next = offset + 1
	binary.LittleEndian.PutUint64(e.nonce[:], uint64(offset))
	return e.aead.Seal(dst, e.nonce[:], content, nil)
}
