package winnow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// Keyspace is a named set of keys in a store, with tables and options of its own. It has the reads
// and writes of a [DB], whose own are those of the default keyspace. It is safe from any goroutine,
// and needs no closing.
//
// Batches, transactions and snapshots come from the DB, since they may span keyspaces: see
// [Batch.In], [Txn.In] and [Snapshot.In].
type Keyspace struct {
	writer
	name string
}

// KeyspaceOptions configure a keyspace. The store records them, apart from the operator's function.
type KeyspaceOptions struct {
	// Compression and Filter apply to the tables written from now on. Zero means the store's.
	Compression Compression
	Filter      FilterOptions
	// Merge is as in [Options].
	Merge *MergeOperator
}

// Keyspace returns the keyspace with the given name, and creates it durably if there is none. A store
// that is read-only returns [ErrNotFound] instead; see also [DB.LookupKeyspace].
// A name is any text or bytes, up to [MaxNameSize], and the empty one is the default keyspace's.
//
// Options replace all that the keyspace had, except that it keeps its merge operator. With nil it keeps
// them all. Keyspaces need format 2.
func (db *DB) Keyspace(name string, opts *KeyspaceOptions) (*Keyspace, error) {
	if len(name) > MaxNameSize {
		return nil, base.TooLarge("keyspace's name", int64(len(name)), MaxNameSize)
	}
	var settings *manifest.Settings
	var merge *MergeOperator
	if opts != nil {
		if err := opts.check(name); err != nil {
			return nil, err
		}
		settings, merge = opts.settings(), opts.Merge
	}
	id, err := db.engine.Keyspace(name, settings, merge.operator())
	if err != nil {
		return nil, err
	}
	return &Keyspace{writer{reader{engine: db.engine, keyspace: id}}, name}, nil
}

// LookupKeyspace is [DB.Keyspace] for one that must exist: otherwise it returns [ErrNotFound]. It never
// writes or waits, so it suits a name that comes with a request, and cannot undo a [DB.DropKeyspace].
func (db *DB) LookupKeyspace(name string) (*Keyspace, error) {
	if len(name) > MaxNameSize {
		return nil, base.TooLarge("keyspace's name", int64(len(name)), MaxNameSize)
	}
	k := db.engine.Keyspaces().Named(name)
	if err := db.engine.Err(); err != nil {
		return nil, err
	}
	if k == nil {
		return nil, absentKeyspace(name)
	}
	return &Keyspace{writer{reader{engine: db.engine, keyspace: k.ID}}, name}, nil
}

// absentKeyspace is an ErrNotFound that does not speak of a key.
type absentKeyspace string

func (name absentKeyspace) Error() string {
	return fmt.Sprintf("winnow: the store has no keyspace %q", string(name))
}

func (absentKeyspace) Unwrap() error { return ErrNotFound }

func (o *KeyspaceOptions) check(name string) error {
	if name == "" && *o != (KeyspaceOptions{}) {
		return errors.New("winnow: the default keyspace has the options of Open, and takes no KeyspaceOptions")
	}
	if err := checkTableOptions(o.Compression, &o.Filter, o.Merge); err != nil {
		return fmt.Errorf("winnow: invalid KeyspaceOptions.%w", err)
	}
	return nil
}

func (o *KeyspaceOptions) settings() *manifest.Settings {
	s := new(manifest.Settings)
	if s.OwnCompression = o.Compression != DefaultCompression; s.OwnCompression {
		s.Compression = o.Compression.ofTables()
	}
	if s.OwnFilter = o.Filter != (FilterOptions{}); s.OwnFilter {
		s.Filter = o.Filter.settings()
	}
	return s
}

// Keyspaces returns the names of the keyspaces in order, without the default one.
func (db *DB) Keyspaces() ([]string, error) {
	all := slices.Collect(db.engine.Keyspaces().InOrderOfName())
	if err := db.engine.Err(); err != nil {
		return nil, err
	}
	var names []string
	for _, k := range all[1:] {
		names = append(names, k.Name)
	}
	return names, nil
}

// DropKeyspace removes a keyspace with all its keys, durably, and at a cost that does not depend on
// how many there are. It is no error if there is none. The space comes back in the background; to
// be rid of the data at once, see [DB.EraseHistory].
//
// From then on its handles return [ErrClosed], in snapshots and transactions too, and a new keyspace
// of that name starts empty. Iterators that are open go on working.
func (db *DB) DropKeyspace(name string) error {
	if name == "" {
		return errors.New("winnow: the default keyspace cannot be dropped: DeleteRange of the zero Range empties it")
	}
	return db.engine.DropKeyspace(name)
}

// Name returns the keyspace's name.
func (k *Keyspace) Name() string { return k.name }

// in returns the same reads in keyspace k or, if that is nil, in the default one.
func (db *reader) in(k *Keyspace) reader {
	r := *db
	switch {
	case k == nil:
		r.keyspace = 0
	case k.engine == r.engine:
		r.keyspace = k.keyspace
	default:
		r.keyspace = manifest.NoKeyspace
	}
	return r
}
