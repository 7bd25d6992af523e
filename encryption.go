package winnow

import (
	"context"
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/crypt"
)

// ChangeKey makes newKey, of 32 bytes, the [Options.EncryptionKey] that opens the store, and rewrites no
// table. After a crash or an error exactly one of the two keys does, so keep both until it has returned nil.
//
// Checkpoints and backups that exist keep their key. One that has leaked can still reveal what is
// written later, and is retired only by [DB.Copy].
func (db *DB) ChangeKey(newKey []byte) error {
	key, err := crypt.NewKey(newKey)
	if err != nil {
		return err
	}
	return db.engine.ChangeKey(key)
}

// Copy makes a store in dir, as [DB.Checkpoint] does, but writes all of it anew, under options as
// [RestoreWith] does. The copy is encrypted under their EncryptionKey, and is plain if they have none,
// whatever this store is. So it encrypts a store, decrypts one, or retires a key.
func (db *DB) Copy(ctx context.Context, dir string, opts *Options) error {
	cfg, err := opts.copyConfig(dir)
	if err != nil {
		return err
	}
	return db.engine.Copy(ctx, cfg)
}

// String gives the fields as %+v does, but not the bytes of EncryptionKey.
func (o Options) String() string { return o.withoutKey("%+v", "[]") }

// GoString gives the fields as %#v does, but not the bytes of EncryptionKey.
func (o Options) GoString() string { return o.withoutKey("%#v", "[]uint8(nil)") }

// withoutKey prints o with a verb that prints a nil key as noKey.
func (o Options) withoutKey(verb, noKey string) string {
	type fields = Options
	type Options fields // has no methods, and the same name
	shown := Options(o)
	shown.EncryptionKey = nil
	text := fmt.Sprintf(verb, shown)
	if o.EncryptionKey != nil {
		text = strings.Replace(text, "EncryptionKey:"+noKey, "EncryptionKey:(hidden)", 1)
	}
	return text
}
