package backup

import (
	"crypto/hmac"
	"fmt"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
)

// The files and the manifest of an encrypted store go to a bucket as they are. The rest is under the store's own
// key, which is in each base's manifest: every description has an HMAC, and a segment's content is encrypted.

func (l *layout) encrypted() bool { return l.mac != nil }

// authenticate returns an error unless the description was written with keys, or without any if they are nil.
func (l *layout) authenticate(name string, keys *crypt.Keyring) error {
	if l.encrypted() != (keys != nil) || keys != nil && !hmac.Equal(l.mac, keys.Bucket().Sum(l.sum[:])) {
		return damaged(name, "it was not written with the store's key")
	}
	return nil
}

// eachPart replaces the records of keyspaces and the bytes of frames, in the order that numbers them.
func (s *segment) eachPart(change func(part []byte, number int64) []byte) {
	var number int64
	next := func(part *[]byte) {
		*part = change(*part, number)
		number++
	}
	for _, f := range s.Frames {
		for i := range f.Keyspaces {
			next(&f.Keyspaces[i])
		}
		next(&f.data)
	}
}

// encrypt does nothing if keys is nil.
func (s *segment) encrypt(keys *crypt.Keyring) {
	if keys == nil {
		return
	}
	e := keys.Bucket().NewEncrypter(nil)
	s.Seed = e.Seed[:]
	s.eachPart(func(part []byte, number int64) []byte { return e.Encrypt(nil, part, number) })
	for _, f := range s.Frames {
		f.Size, f.Sum = int64(len(f.data)), base.Checksum(0, f.data)
	}
}

// decrypt authenticates a segment that has been read whole, and undoes encrypt.
func (s *segment) decrypt(keys *crypt.Keyring) (err error) {
	if err := s.authenticate(s.name(), keys); err != nil || keys == nil {
		return err
	}
	d := keys.Bucket().Decrypter(crypt.Seed(s.Seed), nil)
	s.eachPart(func(part []byte, number int64) []byte {
		content, ok := d.Decrypt(part[:0], part, number)
		if !ok {
			err = damaged(s.name(), "a frame has its checksum, and does not decrypt")
		}
		return content
	})
	return err
}

// Format implements [fmt.Formatter], so that no verb prints the bytes of EncryptionKey.
func (o RestoreOptions) Format(f fmt.State, _ rune) {
	key := "[]"
	if o.EncryptionKey != nil {
		key = "(hidden)"
	}
	fmt.Fprintf(f, "{At:%v EncryptionKey:%s}", o.At, key)
}
