package crash

import (
	"bytes"
	"slices"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A simulation with keyspaces keeps each range of its keys in one. So the ledger need not know of
// them: to it, a drop is the deletion of a range.
var simKeyspaces = []simKeyspace{
	{"", winnow.Range{Start: Key(0), End: Key(30)}},
	{"a", winnow.Range{Start: Key(30), End: Key(45)}},
	{"b", winnow.Range{Start: Key(45), End: Key(simKeys)}},
}

type simKeyspace struct {
	name string
	keys winnow.Range
}

// keyCount leaves out the keys of the keyspaces that have to wait for an upgrade.
func (s *simulation) keyCount() int {
	if s.has(keyspaces) && !s.uses(keyspaces) {
		return simKeys / 2
	}
	return simKeys
}

func (s *simulation) homeOf(key []byte) simKeyspace {
	if s.has(keyspaces) {
		return simKeyspaces[slices.IndexFunc(simKeyspaces, func(k simKeyspace) bool { return bytes.Compare(key, k.keys.End) < 0 })]
	}
	return simKeyspace{keys: winnow.Range{Start: Key(0), End: Key(2 * simKeys)}}
}

// in returns the keyspace of key, which it creates if need be.
func (s *simulation) in(key []byte) (*winnow.Keyspace, error) {
	name := s.homeOf(key).name
	if name == "" {
		return s.db.Keyspace(name, nil)
	}
	return s.db.Keyspace(name, &winnow.KeyspaceOptions{Merge: winnow.Concat()})
}

// performIn makes op through what in gives for its keyspace.
func (s *simulation) performIn(in func(*winnow.Keyspace) Writable, op winnow.Op, opts ...winnow.PutOption) error {
	k, err := s.in(slices.Concat(op.Key, op.Range.Start))
	if err != nil {
		return err
	}
	return Perform(in(k), op, opts...)
}

func directly(k *winnow.Keyspace) Writable { return k }

// scanStore returns the entries of all keyspaces in order of key.
func scanStore(db *winnow.DB) (all []winnow.Entry, err error) {
	names, err := db.Keyspaces()
	if err != nil {
		return nil, err
	}
	for _, name := range append(names, "") {
		k, err := db.Keyspace(name, nil)
		if err != nil {
			return nil, err
		}
		entries, err := ScanAll(k.Scan(winnow.Range{}))
		if all = append(all, entries...); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b winnow.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return all, nil
}

// merges gives one key a few operands, each in a write of its own. They expire with the key, as the
// ledger's model needs.
func (s *simulation) merges() error {
	key := Key(s.rng.IntN(simKeys))
	for range 1 + s.rng.IntN(4) {
		var expiry time.Time
		if old, found := s.ledger.present.Get(key, s.clock.Now()); found {
			expiry = old.Expiry
		}
		op := winnow.Op{Kind: winnow.OpMerge, Key: key, Value: simNoise(s.rng, s.rng.IntN(200)), Expiry: expiry}
		if err := s.commit(func() error { return s.performIn(directly, op, winnow.WithExpiry(expiry)) }, op); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) dropKeyspace() error {
	k := simKeyspaces[1+s.rng.IntN(len(simKeyspaces)-1)]
	if _, err := s.in(k.keys.Start); err != nil {
		return err
	}
	return s.durably(s.commit(func() error { return s.db.DropKeyspace(k.name) }, winnow.Op{Kind: winnow.OpDeleteRange, Range: k.keys}))
}
