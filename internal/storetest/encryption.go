package storetest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// EncryptionKey returns a key that follows from seed.
func EncryptionKey(seed int) []byte { return Noise(^seed, crypt.KeySize) }

// WithKey returns a copy of opts with an encryption key.
func WithKey(opts *winnow.Options, key []byte) *winnow.Options {
	own := *opts
	own.EncryptionKey = key
	return &own
}

// CopyWith is DB.Copy with tweaks.
func CopyWith(ctx context.Context, db *winnow.DB, dir string, opts *winnow.Options, tweaks ...Tweak) error {
	cfg, err := tweaked(dir, opts, tweaks)
	if err != nil {
		return err
	}
	return private.Engine(db).Copy(ctx, cfg)
}

var nonces struct {
	watch sync.Once

	mu     sync.Mutex
	keys   map[[12]byte]bool // the starts of hashes, since a long run has millions
	uses   int64
	reused error
}

// CheckNonces returns how much has been encrypted in this process since its first call, and an error if a
// key was made twice, or has met a nonce twice.
func CheckNonces() (uses int64, err error) {
	nonces.watch.Do(func() {
		nonces.keys = map[[12]byte]bool{}
		crypt.Observe(observeKey)
	})
	nonces.mu.Lock()
	defer nonces.mu.Unlock()
	return nonces.uses, nonces.reused
}

func observeKey(hash [sha256.Size]byte) func(nonce int64) {
	nonces.mu.Lock()
	defer nonces.mu.Unlock()
	if nonces.keys[[12]byte(hash[:])] {
		nonces.reused = fmt.Errorf("the key with the hash %x was made twice", hash)
	}
	nonces.keys[[12]byte(hash[:])] = true
	used := map[int64]bool{}
	return func(nonce int64) {
		nonces.mu.Lock()
		defer nonces.mu.Unlock()
		if nonces.uses++; used[nonce] {
			nonces.reused = fmt.Errorf("the key with the hash %x met the nonce %d twice", hash, nonce)
		}
		used[nonce] = true
	}
}

// A Search looks for secrets in all that is written. It is safe for concurrent use.
type Search struct {
	Secrets [][]byte // long enough not to turn up by chance

	mu       sync.Mutex
	searched int64
	found    error
}

// Watch searches every byte that is given to fsys, in a write that fails or through a mapping too.
func (s *Search) Watch(fsys *faultfs.Injector) { fsys.SetWatcher(s.In) }

// In searches bytes that were written to the file with some name.
func (s *Search) In(name string, written []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.searched += int64(len(written))
	for _, secret := range s.Secrets {
		if s.found == nil && bytes.Contains(written, secret) {
			s.found = fmt.Errorf("%q was written to %s", secret, name)
		}
	}
}

// Result returns how many bytes were searched, and an error if they had a secret.
func (s *Search) Result() (searched int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.searched, s.found
}
