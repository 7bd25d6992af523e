package model

import (
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// A few keys take most writes here, and most writes are merges. So chains of operands run through
// memtables, runs and snapshots, and compactions meet them in every state.
func TestMergesMatchModel(t *testing.T) {
	seedRapid(t, "50", "150")
	var operands int64
	rapid.Check(t, func(rt *rapid.T) {
		m := newMachine(vfs.NewMem(), t.TempDir, Memory(rapid.SampledFrom([]int64{4 << 10, 32 << 10}).Draw(rt, "memtable"), 64<<10))
		m.merging = true
		m.open(rt)
		defer m.close(rt)
		actions := rapid.StateMachineActions(m)
		delete(actions, "Fill")
		actions["Chain"], actions["Drain"] = m.chain, m.drain
		actions["Background"] = func(t *rapid.T) { Tick(m.db); m.Background(t) }
		rt.Repeat(actions)
		m.compareStore(rt, m.db)
		Must(rt, m.db.Check(context.Background()))
		for _, k := range m.db.Stats().Keyspaces {
			operands += k.Operands
		}
	})
	if operands == 0 {
		t.Error("no table was left with an operand")
	}
}

// A space is a keyspace and its model.
type space struct {
	*winnow.Keyspace
	name  string
	model chains
}

// lastBytes is associative and not commutative. Unlike Concat, no store knows it by its name.
var lastBytes = &winnow.MergeOperator{Name: "last 100 bytes", Merge: func(dst, older, newer []byte) ([]byte, error) {
	all := slices.Concat(older, newer)
	return append(dst, all[max(len(all)-100, 0):]...), nil
}}

var spaceNames = []string{"", "a", "b/\x00\xff", "c"}

func operatorOf(name string) *winnow.MergeOperator {
	if name == "a" {
		return lastBytes
	}
	return winnow.Concat()
}

// handleOf returns the keyspace of s in db, which it creates if need be.
func handleOf(t *rapid.T, db *winnow.DB, s *space) *winnow.Keyspace {
	var opts *winnow.KeyspaceOptions
	if s.name != "" {
		opts = &winnow.KeyspaceOptions{Merge: s.model.operator, Compression: drawCompression(t), Filter: drawFilter(t)}
	}
	k, err := db.Keyspace(s.name, opts)
	Must(t, err)
	return k
}

// Switch has the actions that follow use another keyspace.
func (m *machine) Switch(t *rapid.T) {
	name := rapid.SampledFrom(spaceNames).Draw(t, "keyspace")
	if i := slices.IndexFunc(m.spaces, func(s *space) bool { return s.name == name }); i >= 0 {
		m.space = m.spaces[i]
		return
	}
	if m.db.Stats().Format == 1 {
		WantErr(t, ErrorOf(m.db.Keyspace(name, nil)), errors.ErrUnsupported)
		return
	}
	m.space = &space{name: name, model: newChains(operatorOf(name))}
	m.space.Keyspace = handleOf(t, m.db, m.space)
	m.spaces = append(m.spaces, m.space)
	for _, x := range m.txns {
		x.add(m.space)
	}
}

func (m *machine) Drop(t *rapid.T) {
	s := m.space
	if s.name == "" || rapid.IntRange(0, 2).Draw(t, "really") < 2 {
		t.Skip()
	}
	Must(t, m.db.DropKeyspace(s.name))
	m.note("DropKeyspace", true)
	m.spaces = slices.DeleteFunc(m.spaces, func(other *space) bool { return other == s })
	m.space = m.spaces[0]
	WantErr(t, ErrorOf(s.Get(nil)), winnow.ErrClosed)
	WantErr(t, s.Put(nil, nil), winnow.ErrClosed)
	for _, snapshot := range m.snapshots {
		WantErr(t, ErrorOf(snapshot.In(s.Keyspace).Get(nil)), winnow.ErrClosed)
	}
}

// chain merges many operands into one key, with reads in between, which leave memos.
func (m *machine) chain(t *rapid.T) {
	key, every := m.drawKey(t), rapid.IntRange(3, 40).Draw(t, "operands for each read")
	op, opts := m.drawPut(t)
	for i := range rapid.IntRange(1, 90).Draw(t, "operands") {
		op = winnow.Op{Kind: winnow.OpMerge, Key: key, Value: []byte{byte(i)}, Expiry: op.Expiry, KeepTTL: op.KeepTTL}
		Must(t, Perform(m.space.Keyspace, op, opts...))
		if m.applied(m.space, op); i%every == every-1 {
			compareKeys(t, m.drawSight(t), [][]byte{key})
		}
	}
}

// compareStore compares every keyspace of db, which is the store or a copy of it.
func (m *machine) compareStore(t *rapid.T, db *winnow.DB) {
	var want []string
	for _, s := range m.spaces[1:] {
		want = append(want, s.name)
	}
	slices.Sort(want)
	if got, err := db.Keyspaces(); err != nil || !slices.Equal(got, want) {
		t.Fatalf("the keyspaces are %q, want %q: %v", got, want, err)
	}
	for _, s := range m.spaces {
		m.compareAll(t, sight{handleOf(t, db, s), s.model, m.clock.Now()})
	}
}
