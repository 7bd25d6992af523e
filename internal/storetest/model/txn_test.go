package model

import (
	"errors"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A trackedTxn is an open transaction.
type trackedTxn struct {
	*winnow.Txn
	time time.Time
	in   map[*space]*txnSpace
}

// A txnSpace is what a transaction has done in one keyspace, and what was written past it there.
type txnSpace struct {
	*winnow.Txn
	sight
	used   bool
	ops    []winnow.Op
	missed []winnow.Op
	read   []winnow.Range
	// It conflicts once one of expiries has passed, and may once one of doubtful has.
	expiries, doubtful []time.Time
}

func (m *machine) begin() {
	x := &trackedTxn{m.db.Begin(), m.clock.Now(), map[*space]*txnSpace{}}
	for _, s := range m.spaces {
		x.add(s)
	}
	m.txns = append(m.txns, x)
}

func (x *trackedTxn) add(s *space) {
	txn := x.In(s.Keyspace)
	x.in[s] = &txnSpace{Txn: txn, sight: sight{txn, s.model.clone(), x.time}}
}

func keyRange(key []byte) winnow.Range {
	return winnow.Range{Start: key, End: append(slices.Clone(key), 0)}
}

// readKey notes a lookup, which reaches the store only if the transaction has at most merged into the key.
func (x *txnSpace) readKey(key []byte) (reached bool) {
	if reached = !slices.ContainsFunc(x.ops, func(op winnow.Op) bool { return op.Kind != winnow.OpMerge && touches(op, keyRange(key)) }); reached {
		x.read = append(x.read, keyRange(key))
	}
	return reached
}

// expiriesOf returns those of the store's parts of a key's value.
func (x *txnSpace) expiriesOf(key []byte) (all []time.Time) {
	for _, p := range x.model.live(key, x.time) {
		if !p.own {
			all = append(all, p.expiry)
		}
	}
	return all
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
		m.begin()
	}
	i := rapid.IntRange(0, len(m.txns)-1).Draw(t, "txn")
	txn := m.txns[i]
	x := txn.in[m.space]
	for range rapid.IntRange(0, 4).Draw(t, "steps") {
		x.used = true
		switch rapid.IntRange(0, 3).Draw(t, "step") {
		case 0, 1:
			m.writeIn(t, x)
		case 2:
			key := m.drawKey(t)
			compareKeys(t, x.sight, [][]byte{key})
			x.readKey(key)
			x.expiries = append(x.expiries, x.expiriesOf(key)...)
		default:
			x.scanSome(t)
		}
	}
	if rapid.Bool().Draw(t, "commit") {
		m.txns = slices.Delete(m.txns, i, i+1)
		m.commit(t, txn)
	}
}

func (m *machine) writeIn(t *rapid.T, x *txnSpace) {
	op, opts := m.drawOp(t)
	Must(t, Perform(x.Txn, op, opts...))
	if op.KeepTTL {
		old, _ := x.model.Get(op.Key, x.time)
		if x.readKey(op.Key) && len(x.model.parts[string(op.Key)]) == 1 {
			x.expiries = append(x.expiries, x.expiriesOf(op.Key)...)
		}
		x.doubtful = append(x.doubtful, x.expiriesOf(op.Key)...) // only the last decides the key's expiry
		op.KeepTTL = false
		op.Expiry = old.Expiry
	}
	if x.model.apply(op, x.time, true); op.Kind != winnow.OpDeleteRange || touches(op, winnow.Range{}) {
		x.ops = append(x.ops, op)
	}
}

// scanSome reads the first few entries of a range from either end, which must count as
// reading that far and no further.
func (x *txnSpace) scanSome(t *rapid.T) {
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
		if got, x.expiries = append(got, e), append(x.expiries, x.expiriesOf(e.Key)...); len(got) < limit {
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
func (m *machine) commit(t *rapid.T, txn *trackedTxn) {
	passed := func(at time.Time) bool { return !at.IsZero() && !at.After(m.clock.Now()) }
	var conflict, mayConflict, wrote, dropped bool
	for s, x := range txn.in {
		conflict = conflict || slices.ContainsFunc(x.expiries, passed)
		mayConflict = mayConflict || slices.ContainsFunc(x.doubtful, passed)
		for _, op := range x.missed {
			conflict = conflict || slices.ContainsFunc(x.read, func(r winnow.Range) bool { return touches(op, r) })
		}
		wrote, dropped = wrote || len(x.ops) > 0, dropped || x.used && !slices.Contains(m.spaces, s)
	}
	switch err := txn.Commit(); {
	case wrote && (conflict || mayConflict) && errors.Is(err, winnow.ErrConflict):
	case wrote && dropped:
		WantErr(t, err, winnow.ErrClosed)
	case wrote && conflict:
		WantErr(t, err, winnow.ErrConflict)
	default:
		Must(t, errors.Join(err, txn.Rollback()))
		m.note("transactions", wrote)
		for _, s := range m.spaces {
			for _, op := range txn.in[s].ops {
				m.applied(s, op)
			}
		}
	}
}
