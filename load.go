package winnow

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/load"
)

// Loader loads many keys at once. It builds tables directly, within the memory budget, and
// Commit makes them visible all together. Keys may come in any order, though ascending is
// fastest. It is for one goroutine at a time, and the store stays in use meanwhile.
type Loader struct {
	into  *writer
	inner *load.Loader
}

// LoadOption changes what a [Loader] does.
type LoadOption struct{ replaceAll bool }

// ReplaceAll makes Commit delete everything else in the keyspace, in the same step.
func ReplaceAll() LoadOption { return LoadOption{replaceAll: true} }

// NewLoader starts a load, which Commit or Close must end.
func (db *writer) NewLoader(opts ...LoadOption) *Loader {
	replace := false
	for _, o := range opts {
		replace = replace || o.replaceAll
	}
	return &Loader{db, db.engine.NewLoader(db.keyspace, replace)}
}

// Put adds key with value. Of several puts of one key, the last wins. [KeepTTL] is refused.
// After [ErrTooLarge] the load goes on without the put; an I/O error ends it.
func (l *Loader) Put(key, value []byte, opts ...PutOption) error {
	op := batch.Put(key, value, l.into.expiry(opts))
	if op.Expiry == base.KeepExpiry {
		return errors.New("winnow: a Loader does not read the store, so it cannot KeepTTL")
	}
	return l.inner.Add(&op)
}

// Commit makes the load durable and visible, as one write that is newer than all before it.
// With an error none of it is visible, unless ctx ended during the last sync and the error says
// that the load may yet succeed. Either way the load ends.
func (l *Loader) Commit(ctx context.Context) error { return l.inner.Commit(ctx) }

// Duplicates returns, after Commit, how many puts lost to a later one of the same key.
func (l *Loader) Duplicates() int64 { return l.inner.Duplicates() }

// Close abandons the load. It is harmless after Commit, so it can be deferred.
func (l *Loader) Close() error {
	l.inner.Close()
	return nil
}
