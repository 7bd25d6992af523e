package model

import (
	"errors"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A trackedTxn is an open transaction, with what it has read and what was written past it.
type trackedTxn struct {
	*winnow.Txn
	sight
	ops      []winnow.Op
	missed   []winnow.Op
	read     []winnow.Range
	expiries []time.Time
}

func keyRange(key []byte) winnow.Range {
	return winnow.Range{Start: key, End: append(slices.Clone(key), 0)}
}

// readKey notes a lookup, which reaches the store only if the transaction has not written the key.
func (x *trackedTxn) readKey(key []byte) {
	if !slices.ContainsFunc(x.ops, func(op winnow.Op) bool { return touches(op, keyRange(key)) }) {
		e, _ := x.model.Get(key, x.time)
		x.read = append(x.read, keyRange(key))
		x.expiries = append(x.expiries, e.Expiry)
	}
}

func touches(op winnow.Op, r winnow.Range) bool {
	if op.Kind != winnow.OpDeleteRange {
		return InRange(r, string(op.Key))
	}
	lowest := max(string(op.Range.Start), string(r.Start))
	return InRange(op.Range, lowest) && InRange(r, lowest)
}

// Transact takes one of a few open transactions a step further.
func (m *machine) Transact(t *rapid.T) {
	if len(m.txns) == 0 || len(m.txns) < 3 && rapid.Bool().Draw(t, "begin") {
		txn := m.db.Begin()
		m.txns = append(m.txns, &trackedTxn{Txn: txn, sight: sight{txn, maps.Clone(m.model), m.clock.Now()}})
	}
	i := rapid.IntRange(0, len(m.txns)-1).Draw(t, "txn")
	x := m.txns[i]
	for range rapid.IntRange(0, 4).Draw(t, "steps") {
		switch rapid.IntRange(0, 3).Draw(t, "step") {
		case 0, 1:
			m.writeIn(t, x)
		case 2:
			key := drawKey(t)
			compareKeys(t, x.sight, [][]byte{key})
			x.readKey(key)
		default:
			x.scanSome(t)
		}
	}
	if rapid.Bool().Draw(t, "commit") {
		m.txns = slices.Delete(m.txns, i, i+1)
		m.commit(t, x)
	}
}

func (m *machine) writeIn(t *rapid.T, x *trackedTxn) {
	op, opts := m.drawOp(t)
	Must(t, Perform(x.Txn, op, opts...))
	if op.KeepTTL {
		x.readKey(op.Key)
		old, _ := x.model.Get(op.Key, x.time)
		op.KeepTTL = false
		op.Expiry = old.Expiry
	}
	if x.model.Apply(op, x.time); op.Kind != winnow.OpDeleteRange || touches(op, winnow.Range{}) {
		x.ops = append(x.ops, op)
	}
}

// scanSome reads the first few entries of a range from either end, which must count as
// reading that far and no further.
func (x *trackedTxn) scanSome(t *rapid.T) {
	r := drawRange(t)
	limit := rapid.IntRange(1, 4).Draw(t, "limit")
	reverse := rapid.Bool().Draw(t, "reverse")
	want := x.model.Scan(r, x.time)
	var opts []winnow.IterOption
	if reverse {
		opts = append(opts, winnow.Reverse())
		slices.Reverse(want)
	}
	var got []winnow.Entry
	for e, err := range x.Txn.Scan(r, opts...) {
		Must(t, err)
		if got, x.expiries = append(got, e), append(x.expiries, e.Expiry); len(got) < limit {
			continue
		}
		if reverse {
			r.Start = e.Key
		} else {
			r.End = keyRange(e.Key).End
		}
		break
	}
	WantEntries(t, got, want[:min(limit, len(want))])
	x.read = append(x.read, r)
}

// commit wants a conflict exactly when there is one.
func (m *machine) commit(t *rapid.T, x *trackedTxn) {
	conflict := slices.ContainsFunc(x.expiries, func(at time.Time) bool { return !at.IsZero() && !at.After(m.clock.Now()) })
	for _, op := range x.missed {
		conflict = conflict || slices.ContainsFunc(x.read, func(r winnow.Range) bool { return touches(op, r) })
	}
	err := x.Commit()
	if conflict && len(x.ops) > 0 {
		WantErr(t, err, winnow.ErrConflict)
		return
	}
	Must(t, errors.Join(err, x.Rollback()))
	for _, op := range x.ops {
		m.applied(op)
	}
}
