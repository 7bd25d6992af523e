package winnow

import (
	"errors"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"
)

// A modelTxn is an open transaction, with what it has read and what was written past it.
type modelTxn struct {
	*Txn
	sight
	ops      []Op
	missed   []Op
	read     []Range
	expiries []time.Time
}

func keyRange(key []byte) Range { return Range{key, append(slices.Clone(key), 0)} }

// readKey notes a lookup, which reaches the store only if the transaction has not written the key.
func (x *modelTxn) readKey(key []byte) {
	if !slices.ContainsFunc(x.ops, func(op Op) bool { return touches(op, keyRange(key)) }) {
		e, _ := x.model.get(key, x.time)
		x.read, x.expiries = append(x.read, keyRange(key)), append(x.expiries, e.Expiry)
	}
}

func touches(op Op, r Range) bool {
	if op.Kind != OpDeleteRange {
		return inRange(r, string(op.Key))
	}
	lowest := max(string(op.Range.Start), string(r.Start))
	return inRange(op.Range, lowest) && inRange(r, lowest)
}

// Transact takes one of a few open transactions a step further.
func (m *machine) Transact(t *rapid.T) {
	if len(m.txns) == 0 || len(m.txns) < 3 && rapid.Bool().Draw(t, "begin") {
		txn := m.db.Begin()
		m.txns = append(m.txns, &modelTxn{Txn: txn, sight: newSight(&txn.reader, maps.Clone(m.model), m.clock.now())})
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

func (m *machine) writeIn(t *rapid.T, x *modelTxn) {
	op, opts := m.drawOp(t)
	must(t, perform(x.Txn, op, opts...))
	if op.KeepTTL {
		x.readKey(op.Key)
		old, _ := x.model.get(op.Key, x.time)
		op.KeepTTL, op.Expiry = false, old.Expiry
	}
	if x.model.apply(op, x.time); op.Kind != OpDeleteRange || touches(op, Range{}) {
		x.ops = append(x.ops, op)
	}
}

// scanSome reads the first few entries of a range from either end, which must count as
// reading that far and no further.
func (x *modelTxn) scanSome(t *rapid.T) {
	r, limit, reverse := drawRange(t), rapid.IntRange(1, 4).Draw(t, "limit"), rapid.Bool().Draw(t, "reverse")
	want := x.model.scan(r, x.time)
	var opts []IterOption
	if reverse {
		opts = append(opts, Reverse())
		slices.Reverse(want)
	}
	var got []Entry
	for e, err := range x.scan(r, opts...) {
		must(t, err)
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
	wantEntries(t, got, want[:min(limit, len(want))])
	x.read = append(x.read, r)
}

// commit wants a conflict exactly when there is one.
func (m *machine) commit(t *rapid.T, x *modelTxn) {
	conflict := slices.ContainsFunc(x.expiries, func(at time.Time) bool { return !at.IsZero() && !at.After(m.clock.now()) })
	for _, op := range x.missed {
		conflict = conflict || slices.ContainsFunc(x.read, func(r Range) bool { return touches(op, r) })
	}
	err := x.Commit()
	if conflict && len(x.ops) > 0 {
		wantErr(t, err, ErrConflict)
		return
	}
	must(t, errors.Join(err, x.Rollback()))
	for _, op := range x.ops {
		m.applied(op)
	}
}
