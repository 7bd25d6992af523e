package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
)

// unlock returns the keys of the store in dir, or new ones if it has yet to be made.
func (c *Config) unlock(dir *disk.Dir, files disk.Listing) (*crypt.Keyring, error) {
	if c.Key == nil || !files.HasManifest { // without a key, an encrypted manifest refuses to load
		return crypt.NewKeyring(c.Key), nil
	}
	return manifest.Unlock(dir, dir.Path(), c.Key)
}

// checkKeyUnlocked keeps an Open with the wrong key from creating the lock file. Any other error is met again.
func (c *Config) checkKeyUnlocked(dir *disk.Dir, files disk.Listing) error {
	if files.HasLock || !files.HasManifest {
		return nil
	}
	if _, err := manifest.Unlock(dir, dir.Path(), c.Key); errors.Is(err, crypt.ErrKey) {
		return err
	}
	return nil
}

// ChangeKey makes key the one that opens the store.
func (e *Engine) ChangeKey(key *crypt.Key) error {
	if err := e.Committer.Writable(); err != nil {
		return err
	}
	switch {
	case e.Tree.Keys() == nil:
		return fmt.Errorf("%w: %s is not encrypted, and only a copy of it can be", crypt.ErrKey, e.cfg.Dir)
	case key == nil:
		return fmt.Errorf("%w: the new key is nil, and only a copy of %s can be decrypted", crypt.ErrKey, e.cfg.Dir)
	}
	return e.group.Call(context.Background(), func(context.Context) error {
		defer e.writeSpareEnvelope()
		return e.withReserve(func() error { return e.Tree.ChangeKey(key) })
	})
}

// writeSpareEnvelope only warns of a failure, since the store works without the spare.
func (e *Engine) writeSpareEnvelope() {
	if err := e.Tree.WriteSpareEnvelope(); err != nil {
		e.cfg.Logger.Warn("the spare envelope is left for the next Open to write", "error", err)
	}
}
