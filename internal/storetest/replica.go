package storetest

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine/feed"
	"github.com/winnow/winnow/internal/manifest"
)

// A Replica is what a store holds in each keyspace. Every operator is Concat, and nothing has expired.
type Replica map[string]Model

// Apply changes the replica as a change has changed its store.
func (r Replica) Apply(c winnow.Change) {
	for _, op := range c.Ops {
		if r[op.Keyspace] == nil {
			r[op.Keyspace] = Model{}
		}
		switch m := r[op.Keyspace]; op.Kind {
		case winnow.OpDropKeyspace:
			delete(r, op.Keyspace)
		case winnow.OpMerge:
			m[string(op.Key)] = winnow.Entry{Key: op.Key, Value: slices.Concat(m[string(op.Key)].Value, op.Value)}
		default:
			m.Apply(op, Epoch)
		}
	}
}

// Clone returns a copy.
func (r Replica) Clone() Replica {
	c := Replica{}
	for name, m := range r {
		c[name] = maps.Clone(m)
	}
	return c
}

// WantReplica checks that two replicas have the same keys. An empty keyspace counts as none.
func WantReplica(t Tester, got, want Replica) {
	t.Helper()
	for _, names := range []Replica{got, want} {
		for name := range names {
			WantEntries(t, got[name].Scan(winnow.Range{}, Epoch), want[name].Scan(winnow.Range{}, Epoch))
		}
	}
}

// ReplicaOf returns what db holds, and its position. No keyspace may be made or dropped meanwhile.
func ReplicaOf(t Tester, db *winnow.DB) (Replica, winnow.Position) {
	t.Helper()
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	position, r := snapshot.Position(), Replica{}
	names, err := db.Keyspaces()
	Must(t, err)
	for _, name := range append(names, "") {
		var opts *winnow.KeyspaceOptions
		if name != "" { // one that was dropped early is restored without its operator
			opts = &winnow.KeyspaceOptions{Merge: winnow.Concat()}
		}
		k, err := db.Keyspace(name, opts)
		Must(t, err)
		r[name] = Model{}
		for e, err := range snapshot.In(k).Scan(winnow.Range{}) {
			Must(t, err)
			r[name][string(e.Key)] = winnow.Entry{Key: slices.Clone(e.Key), Value: slices.Clone(e.Value), Expiry: e.Expiry}
		}
	}
	return r, position
}

// Follow applies the changes from one position up to another. It returns how far it came.
func (r Replica) Follow(ctx context.Context, db *winnow.DB, from, to winnow.Position) (winnow.Position, error) {
	if from == to {
		return to, nil
	}
	for c, err := range db.Changes(ctx, from) {
		if err != nil {
			return from, err
		}
		if r.Apply(c); c.Position == to {
			break
		}
		from = c.Position
	}
	return to, nil
}

// RandomCommit makes one commit of any kind that the feed can give, in up to three keyspaces.
func RandomCommit(db *winnow.DB, rng *rand.Rand) error {
	names := []string{"", "a", "b"}
	if rng.IntN(60) == 0 {
		return db.DropKeyspace(names[1+rng.IntN(2)])
	}
	var b winnow.Batch
	for range 1 + rng.IntN(3) {
		name, opts := names[rng.IntN(3)], &winnow.KeyspaceOptions{Merge: winnow.Concat()}
		if name == "" {
			opts = nil
		}
		k, err := db.Keyspace(name, opts)
		if err != nil {
			return err
		}
		i := rng.IntN(50)
		switch in, value := b.In(k), Noise(rng.Int(), rng.IntN(250)); rng.IntN(12) {
		case 0:
			in.DeleteRange(winnow.Range{Start: Key(i), End: Key(i + 4)})
		case 1, 2:
			in.Delete(Key(i))
		case 3:
			in.Put(Key(i), value, winnow.WithExpiry(time.Date(2200, 1, 1+i, 0, 0, 0, 0, time.UTC)))
		case 4:
			in.Put(Key(i), value, winnow.KeepTTL())
		case 5, 6, 7:
			if name != "" {
				in.Merge(Key(i), value[:len(value)/10])
				break
			}
			fallthrough
		default:
			in.Put(Key(i), value)
		}
	}
	return errors.Join(b.Err(), db.Write(&b))
}

// Cursor returns a place at the start of the feed, from which a test can read without waiting.
func Cursor(db *winnow.DB) *feed.Cursor { return private.Engine(db).Cursor(manifest.Position{}) }
