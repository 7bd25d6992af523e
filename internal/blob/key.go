package blob

import (
	"errors"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
)

const storedSeedSize = crypt.SeedSize + 4

// A Key decrypts one blob file, whose seed it reads when it is first needed. It is safe for concurrent
// use. A nil one is for a plain file.
type Key struct {
	secret *crypt.Secret
	loaded atomic.Pointer[loadedKey]
}

type loadedKey struct {
	id        uint64
	decrypter *crypt.Decrypter
}

// NewKey returns the key for a file that is encrypted under secret, or nil if that is.
func NewKey(secret *crypt.Secret) *Key {
	if secret == nil {
		return nil
	}
	return &Key{secret: secret}
}

// Secret returns what was given to NewKey.
func (k *Key) Secret() *crypt.Secret {
	if k == nil {
		return nil
	}
	return k.secret
}

// Overhead returns how much of the file holds no values.
func (k *Key) Overhead() int64 {
	if k == nil {
		return HeaderSize
	}
	return HeaderSize + 2*storedSeedSize
}

func fileID(seed crypt.Seed) uint64 { return le.Uint64(seed[:]) | 1 }

func encodeSeed(seed crypt.Seed) []byte { return le.AppendUint32(seed[:], base.Checksum(0, seed[:])) }

func seedOffsets(file *cache.File) [2]int64 {
	return [...]int64{HeaderSize, max(file.Size-storedSeedSize, HeaderSize)}
}

func readSeed(file *cache.File, offset int64) (crypt.Seed, error) {
	b := make([]byte, storedSeedSize)
	err := file.ReadAt(b, offset)
	if err == nil && le.Uint32(b[crypt.SeedSize:]) != base.Checksum(0, b[:crypt.SeedSize]) {
		err = base.Corrupt(file.Name, offset, "a seed fails its checksum")
	}
	return crypt.Seed(b), err
}

func checkSeeds(file *cache.File) error {
	at := seedOffsets(file)
	first, firstErr := readSeed(file, at[0])
	last, lastErr := readSeed(file, at[1])
	if firstErr == nil && lastErr == nil && first != last {
		return base.Corrupt(file.Name, at[0], "its two seeds differ")
	}
	return errors.Join(firstErr, lastErr)
}

// decrypterFor returns an error unless file is the one for which ref was made. A checkpoint and its
// source have one secret, and go on to use the same numbers.
func (k *Key) decrypterFor(file *cache.File, ref Ref) (*crypt.Decrypter, error) {
	if (k == nil) != (ref.FileID == 0) {
		return nil, base.Corrupt(file.Name, ref.Offset, "only one of a value and its table is encrypted")
	} else if k == nil {
		return nil, nil
	}
	if l := k.loaded.Load(); l != nil && l.id == ref.FileID {
		return l.decrypter, nil
	}
	var failure error // an I/O error goes before damage, since the next read may do better
	for _, offset := range seedOffsets(file) {
		seed, err := readSeed(file, offset)
		if err == nil && fileID(seed) == ref.FileID {
			l := &loadedKey{ref.FileID, k.secret.Decrypter(seed, nil)}
			k.loaded.Store(l)
			return l.decrypter, nil
		} else if err == nil {
			err = base.Corrupt(file.Name, offset, "not the file that the table refers to")
		}
		if failure == nil || !errors.Is(err, base.ErrCorrupt) {
			failure = err
		}
	}
	return nil, failure
}
