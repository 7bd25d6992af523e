package model

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// Long stretches of dead keys make scans remember empty ranges and make tables worth a trim. Under
// the smaller caches, tables are closed and opened again.
func TestStoreMatchesModelAmongDeadKeys(t *testing.T) {
	seedRapid(t, "40", "120")
	var trims trimCounter
	rapid.Check(t, func(rt *rapid.T) {
		m := newMachine(vfs.NewMem(), nil,
			Memory(rapid.SampledFrom([]int64{4 << 10, 16 << 10, 128 << 10}).Draw(rt, "memtable"), rapid.SampledFrom([]int64{4 << 10, 32 << 10, 1 << 20}).Draw(rt, "cache")),
			LogTo(slog.New(slog.NewTextHandler(&trims, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		)
		m.open(rt)
		defer m.close(rt)
		rt.Repeat(map[string]func(*rapid.T){
			"Fill": m.Fill, "Write": m.Write, "Load": m.Load, "Drain": m.drain, "Revive": m.revive,
			"Transact": m.Transact, "Pop": m.popInTxn, "Snapshot": m.Snapshot, "Scan": m.Scan, "Iterate": m.Iterate,
			"ScanAll":  func(t *rapid.T) { m.compareAll(t, m.drawSight(t)) },
			"Maintain": m.Maintain, "Switch": m.Switch,
			"Background": func(t *rapid.T) { Tick(m.db); m.Background(t) },
		})
		m.compareStore(rt, m.db)
		Must(rt, m.db.Check(context.Background()))
	})
	if trims == 0 {
		t.Error("no table was trimmed")
	}
}

// A trimCounter counts the trims in a store's debug log.
type trimCounter int

func (c *trimCounter) Write(line []byte) (int, error) {
	*c += trimCounter(strings.Count(string(line), `reason="dead data"`))
	return len(line), nil
}

// drawNeighbours returns many live entries that follow each other.
func drawNeighbours(t *rapid.T, s sight) []winnow.Entry {
	live := s.model.Scan(winnow.Range{}, s.time)
	live = live[rapid.IntRange(0, len(live)).Draw(t, "from"):]
	return live[:min(len(live), 25*rapid.IntRange(1, 5).Draw(t, "length"))]
}

// drain deletes many neighbours one by one, or has them expire soon.
func (m *machine) drain(t *rapid.T) {
	ttl := time.Duration(rapid.IntRange(-3, 3).Draw(t, "ttl")) * time.Millisecond
	for _, e := range drawNeighbours(t, m.present()) {
		op := winnow.Op{Kind: winnow.OpDelete, Key: e.Key}
		if ttl >= 0 {
			op = winnow.Op{Kind: winnow.OpPut, Key: e.Key, Value: e.Value, Expiry: m.clock.Now().Add(ttl)}
		}
		Must(t, Perform(m.space, op, winnow.WithExpiry(op.Expiry)))
		m.applied(m.space, op)
		m.drained = append(m.drained, e.Key)
	}
	compareRange(t, m.present(), winnow.Range{})
}

// revive writes to a key that was drained, where a scan may have found a range empty.
func (m *machine) revive(t *rapid.T) {
	if len(m.drained) == 0 {
		t.Skip()
	}
	op := winnow.Op{Kind: winnow.OpPut, Key: rapid.SampledFrom(m.drained).Draw(t, "key"), Value: drawValue(t)}
	how := rapid.IntRange(0, 3).Draw(t, "how")
	if how == 2 && m.canMerge {
		op.Kind = winnow.OpMerge
	}
	if how == 3 {
		l := m.space.NewLoader()
		Must(t, l.Put(op.Key, op.Value))
		Must(t, l.Commit(context.Background()))
	} else {
		Must(t, Perform(m.space, op))
	}
	m.applied(m.space, op)
	compareRange(t, m.present(), winnow.Range{})
}

// popInTxn has a transaction delete many neighbours, put a few back, and scan across them. Transact
// takes it from there.
func (m *machine) popInTxn(t *rapid.T) {
	if len(m.txns) < 3 {
		m.begin()
	}
	x := rapid.SampledFrom(m.txns).Draw(t, "txn").in[m.space]
	write := func(op winnow.Op) {
		Must(t, Perform(x.Txn, op))
		x.model.apply(op, x.time, true)
		x.used = true
		x.ops = append(x.ops, op)
	}
	popped := drawNeighbours(t, x.sight)
	for _, e := range popped {
		write(winnow.Op{Kind: winnow.OpDelete, Key: e.Key})
	}
	if len(popped) == 0 {
		return
	}
	r := winnow.Range{Start: popped[0].Key, End: keyRange(popped[len(popped)-1].Key).End}
	earlier := x.Txn.NewIterator(r)
	defer earlier.Close()
	for _, e := range rapid.SliceOfN(rapid.SampledFrom(popped), 0, 2).Draw(t, "back") {
		write(winnow.Op{Kind: winnow.OpPut, Key: e.Key, Value: []byte("back")})
	}
	if earlier.First() {
		t.Fatalf("an iterator from before the puts stands on %q", earlier.Key())
	}
	for range 2 {
		compareRange(t, x.sight, r)
	}
	x.read = append(x.read, r)
	keys := make([][]byte, len(popped))
	for i, e := range popped {
		keys[i] = e.Key
	}
	compareKeys(t, x.sight, keys)
}
