package model

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// drawn counts the runs in which each feature has had its effect.
type drawn map[string]int

var everyFeature = []string{
	"format 1", "upgrade", "keyspaces", "DropKeyspace", "operands in tables", "blob files", "expiry", "transactions", "loads", "dense filters",
	"encryption", "ChangeKey", "shared memory", "the feed", "a gap in the feed", "Refresh",
	"checkpoint", "repair", "backup to a stream", "Copy under another key", "backup.Create", "backup.Stream",
}

func (d drawn) add(m *machine) {
	for feature := range m.effects {
		d[feature]++
	}
}

func (d drawn) wantEveryFeature(t *testing.T) {
	for _, feature := range everyFeature {
		if t.Logf("%4d runs with %s", d[feature], feature); d[feature] == 0 {
			t.Errorf("no run had %s", feature)
		}
	}
	if uses, err := CheckNonces(); uses == 0 || err != nil {
		t.Errorf("%d nonces were used: %v", uses, err)
	}
}

func (m *machine) note(feature string, hadEffect bool) {
	if hadEffect {
		m.effects[feature] = true
	}
}

// drawFormat gives opts a format, and what that allows. Encryption is drawn only for a new store.
func (m *machine) drawFormat(t *rapid.T, opts *winnow.Options) {
	if opts.Format = rapid.SampledFrom([]int{0, 1, 2, 2}).Draw(t, "format"); m.merging {
		opts.Format = 2
	}
	if m.db == nil && opts.Format != 1 && rapid.Bool().Draw(t, "encrypted") {
		m.key = EncryptionKey(0)
		m.search.Watch(m.fsys)
	}
	if m.key != nil && opts.Format == 1 {
		opts.Format = 0
	}
	if opts.EncryptionKey = m.key; opts.Format == 2 {
		opts.Merge, m.canMerge = winnow.Concat(), true
		if opts.Filter.Dense = rapid.Bool().Draw(t, "dense"); opts.Filter.Dense {
			opts.MemtableSize = 16 << 10 // or no table would have enough keys
		}
		opts.FeedBytes = rapid.SampledFrom([]int64{wholeHistory, wholeHistory, 8 << 10, 0}).Draw(t, "history")
	}
	m.history, m.dense = opts.FeedBytes, opts.Filter.Dense
	m.consumer.mayMeetGap = m.consumer.mayMeetGap || m.history != wholeHistory || m.format == 1
}

// drawMemory may have the store share its budget with a few others, which then hold most of it.
func (m *machine) drawMemory(t *rapid.T, opts *winnow.Options) {
	m.closeNeighbours(t)
	if len(m.tweaks) > 0 || rapid.IntRange(0, 2).Draw(t, "shared memory") < 2 {
		return
	}
	memory, err := winnow.NewMemory(opts.MemoryBudget)
	Must(t, err)
	opts.Memory, opts.MemoryBudget = memory, 0
	for range rapid.IntRange(1, 8).Draw(t, "neighbours") {
		db, err := TryOpen("store", &winnow.Options{Memory: memory, MemtableSize: opts.MemtableSize}, OnFS(vfs.NewMem()), Stepped)
		Must(t, err)
		m.neighbours = append(m.neighbours, db)
		PutRange(t, db, 0, 50, 1, []byte("a neighbour's"))
	}
}

// closeNeighbours reads them first, through the cache in which their tables have the same numbers as the store's.
func (m *machine) closeNeighbours(t *rapid.T) {
	for _, db := range m.neighbours {
		WantValue(t, db, Key(7), "a neighbour's")
		Must(t, db.Close())
		m.note("shared memory", true)
	}
	m.neighbours = nil
}

func (m *machine) ChangeKey(t *rapid.T) {
	if m.key == nil || rapid.IntRange(0, 3).Draw(t, "really") < 3 {
		t.Skip()
	}
	old := m.key
	m.key = EncryptionKey(int(old[0]) + 1 + 256*len(m.effects))
	Must(t, m.db.ChangeKey(m.key))
	if !slices.Equal(old, m.key) {
		WantErr(t, ErrorOf(TryOpen("store", &winnow.Options{ReadOnly: true, EncryptionKey: old}, OnFS(m.fsys))), winnow.ErrKey)
		m.note("ChangeKey", true)
	}
}

// manyRows loads enough keys for a dense filter, and scans among them.
func (m *machine) manyRows(t *rapid.T) {
	m.space = m.spaces[0] // the others mostly have filters of their own
	l := m.space.NewLoader(winnow.ReplaceAll())
	defer l.Close()
	ops := []winnow.Op{{Kind: winnow.OpDeleteRange}} // so that the table goes to the last level
	for i := range 600 {
		ops = append(ops, winnow.Op{Kind: winnow.OpPut, Key: []byte{'c', '/', byte(i / 8), '/', byte(i % 8)}})
		Must(t, l.Put(ops[i+1].Key, nil))
	}
	m.commitLoad(t, l, ops)
	m.Check(t)
	m.compareAll(t, m.present())
	compareRange(t, m.present(), winnow.Prefix([]byte{'c', '/', rapid.Byte().Draw(t, "group"), '/'}))
	gone := winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: ops[rapid.IntRange(1, 20).Draw(t, "kept")].Key, End: []byte("c0")}}
	Must(t, Perform(m.space, gone))
	m.applied(m.space, gone)
}

const wholeHistory = 1 << 30

// A consumer builds its own chains from the feed.
type consumer struct {
	replica    map[string]chains
	at         winnow.Position
	mayMeetGap bool
}

func (c *consumer) in(keyspace string) chains {
	if _, ok := c.replica[keyspace]; !ok {
		c.replica[keyspace] = newChains(operatorOf(keyspace))
	}
	return c.replica[keyspace]
}

// Follow takes the consumer to the present, from wherever it was.
func (m *machine) Follow(t *rapid.T) {
	if m.format == 1 || rapid.Bool().Draw(t, "skip") {
		t.Skip()
	}
	last := winnow.Op{Kind: winnow.OpDelete, Key: m.drawKey(t)} // so that there is a change to wait for
	Must(t, Perform(m.space, last))
	m.applied(m.space, last)
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	c, end := &m.consumer, m.db.Stats().Feed.Position
	for change, err := range m.db.Changes(ctx, c.at) {
		if errors.Is(err, winnow.ErrGap) && c.mayMeetGap {
			m.note("a gap in the feed", true)
			clear(c.replica)
			for _, s := range m.spaces {
				c.replica[s.name] = s.model.clone()
			}
			break
		}
		Must(t, err)
		for _, op := range change.Ops {
			if op.Kind == winnow.OpDropKeyspace {
				delete(c.replica, op.Keyspace)
			} else {
				c.in(op.Keyspace).apply(op, m.clock.Now(), false)
			}
		}
		if change.Position == end {
			m.note("the feed", true)
			break
		}
	}
	c.at, c.mayMeetGap = end, m.history != wholeHistory
	for _, s := range m.spaces {
		WantEntries(t, c.in(s.name).Scan(winnow.Range{}, m.clock.Now()), s.model.Scan(winnow.Range{}, m.clock.Now()))
	}
	if len(c.replica) != len(m.spaces) {
		t.Fatalf("the consumer has the keyspaces %q", slices.Sorted(maps.Keys(c.replica)))
	}
}

// close ends a run. An encrypted store must not have written the longest part of its keys as it is.
func (m *machine) close(t *rapid.T) {
	if m.follower != nil {
		Must(t, m.follower.Close())
	}
	m.closeNeighbours(t)
	searched, err := m.search.Result()
	m.note("encryption", searched > 0)
	Must(t, errors.Join(err, m.db.Close()))
}
