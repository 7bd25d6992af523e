package tree

import (
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
)

// Keys returns the store's keys with their present envelope, or nil if it is not encrypted.
func (t *Tree) Keys() *crypt.Keyring { return t.keys.Load() }

// ChangeKey puts the store's key in an envelope for another user's key. The rename of the manifest decides
// between the two. The spare goes first, so that the old key opens nothing once the new one does.
func (t *Tree) ChangeKey(key *crypt.Key) error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	if err := t.write(func() error { return manifest.RemoveSpare(t.Dir, t.Dir.Path()) }); err != nil {
		return err
	}
	return t.commitLocked(&manifest.Edit{Keys: t.Keys().WithKey(key)}, nil, nil, nil)
}

// WriteSpareEnvelope writes the spare if it is missing or wrong, and it is known which envelope the manifest has.
func (t *Tree) WriteSpareEnvelope() error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	if t.Keys() == nil || t.manifest.InDoubt() {
		return nil
	}
	return t.write(func() error { return manifest.WriteSpare(t.Dir, t.Dir.Path(), t.Keys()) })
}
