package winnowraft

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

// Txn is an optimistic, serializable transaction, for one goroutine at a time.
//
// It reads the cluster's keys as they were when it began, together with its own writes. It commits
// only if every key that it read, and every stretch that it scanned, still has the same content.
type Txn struct {
	*attempt
	keyspace string
}

var _ winnow.ReadWriter = (*Txn)(nil)

// An attempt is one run of a transaction's function.
type attempt struct {
	state   *state
	working *winnow.Txn // has the writes, and is never committed
	before  *winnow.Txn // the same moment without them
	reads   []*step
	writes  Batch
	missing string // a keyspace that has to be created first
}

// Update runs fn in a transaction on this node, and commits it through the leader. After a conflict
// it runs fn again, so fn should have no other effects. If fn returns an error or panics, nothing is
// written. If ctx ends between a conflict and the next commit, the error is also [winnow.ErrConflict].
func (n *Node) Update(ctx context.Context, fn func(*Txn) error) error {
	if fn == nil {
		return errors.New("winnowraft: Update of a nil function")
	}
	var turn *contended
	for losses := uint64(0); ; {
		if err := n.barrier(ctx); err != nil && losses > 0 {
			return errors.Join(err, winnow.ErrConflict)
		} else if err != nil {
			return err
		}
		a, again, err := n.run(ctx, fn)
		if again {
			continue
		} else if err != nil || a.writes.Len() == 0 {
			return err
		}
		key := n.contention.of(a.reads)
		key.giveWay(ctx, losses, n.cfg.ElectionTimeout/5)
		if met, err := n.submitBatch(ctx, &a.writes, losses); met || err != nil {
			return err
		}
		losses++
		n.counts.conflicts.Add(1)
		if turn == nil && key.take(ctx) {
			turn = key
			defer turn.release()
		}
	}
}

// run runs fn once, and adds a check for each of its reads to its writes.
func (n *Node) run(ctx context.Context, fn func(*Txn) error) (a *attempt, again bool, err error) {
	a = new(attempt)
	if a.state, err = n.machine.current(); err != nil {
		return nil, false, err
	}
	var drops uint64
	a.working, a.before, drops = a.state.begin()
	defer a.working.Rollback() //nolint:errcheck // it always returns nil
	defer a.before.Rollback()  //nolint:errcheck // likewise
	if err = fn(&Txn{attempt: a}); err == nil && a.writes.Len() > 0 {
		err = a.addChecks()
	}
	if a.missing != "" {
		_, err = (&writer{reader{node: n, keyspace: a.missing}}).do(ctx, step{kind: writeCreate})
		return nil, err == nil, err
	}
	return a, n.changedSince(a.state, drops), err
}

func (a *attempt) addChecks() (err error) {
	for _, s := range a.reads {
		if s.tag, err = s.digest(a.state.view(a.before, s.keyspace)); err != nil {
			return err
		}
		a.writes.add(*s)
	}
	return nil
}

// In returns the same transaction, with the reads and writes of keyspace k or, if that is nil, of the
// default one.
func (t *Txn) In(k *Keyspace) *Txn { return &Txn{t.attempt, nameOf(k)} }

// view records that the keys are read, and returns where to read them.
func (t *Txn) view(keys ...[]byte) winnow.Reader {
	for _, key := range keys {
		t.reads = append(t.reads, &step{kind: checkKey, keyspace: t.keyspace, key: bytes.Clone(key)})
	}
	return t.state.view(t.working, t.keyspace)
}

// Get returns the value of key, or [winnow.ErrNotFound].
func (t *Txn) Get(key []byte) ([]byte, error) {
	value, _, err := t.GetWithExpiry(key)
	return value, err
}

// GetWithExpiry is Get, and also returns when the key expires, or the zero time for never.
func (t *Txn) GetWithExpiry(key []byte) ([]byte, time.Time, error) {
	return t.view(key).GetWithExpiry(key)
}

// Has reports whether key has a value.
func (t *Txn) Has(key []byte) (bool, error) { return t.view(key).Has(key) }

// GetMany returns the values of keys: nil for an absent key, and not nil for an empty value.
func (t *Txn) GetMany(keys [][]byte) ([][]byte, error) { return t.view(keys...).GetMany(keys) }

// Scan yields the entries in rng. It counts as a read only as far as the loop goes, and every node
// reads that stretch again at the commit.
func (t *Txn) Scan(rng winnow.Range, opts ...winnow.IterOption) iter.Seq2[winnow.Entry, error] {
	rng = cloneRange(rng)
	return func(yield func(winnow.Entry, error) bool) {
		read := rangeStep(checkRange, t.keyspace, rng)
		t.reads = append(t.reads, &read)
		var last []byte // a copy, since the entry is the caller's
		for e, err := range t.view().Scan(rng, opts...) {
			if last = append(last[:0], e.Key...); yield(e, err) {
				continue
			}
			if err == nil && slices.Contains(opts, winnow.Reverse()) {
				read.key = last
			} else if err == nil {
				read.value, read.unbounded = slices.Concat(last, []byte{0}), false
			}
			return
		}
	}
}

// Put sets key to value when the transaction commits.
func (t *Txn) Put(key, value []byte, opts ...winnow.PutOption) error {
	return t.write(step{kind: writePut, keyspace: t.keyspace, key: key, value: value, expiry: expiryOf(opts)})
}

// PutIfAbsent is Put unless key has a value. It counts as a read.
func (t *Txn) PutIfAbsent(key, value []byte, opts ...winnow.PutOption) (stored bool, err error) {
	if found, err := t.Has(key); found || err != nil {
		return false, err
	}
	err = t.Put(key, value, opts...)
	return err == nil, err
}

// CompareAndSwap puts new if the value of key is old, which it never is for an absent key. It counts as a read.
func (t *Txn) CompareAndSwap(key, old, new []byte, opts ...winnow.PutOption) (swapped bool, err error) {
	if value, err := t.Get(key); errors.Is(err, winnow.ErrNotFound) {
		return false, nil
	} else if err != nil || !bytes.Equal(value, old) {
		return false, err
	}
	err = t.Put(key, new, opts...)
	return err == nil, err
}

// Merge merges operand into the value of key when the transaction commits. It is no read, so it
// causes no conflict.
func (t *Txn) Merge(key, operand []byte, opts ...winnow.PutOption) error {
	return t.write(step{kind: writeMerge, keyspace: t.keyspace, key: key, value: operand, expiry: expiryOf(opts)})
}

// Delete removes key when the transaction commits.
func (t *Txn) Delete(key []byte) error {
	return t.write(step{kind: writeDelete, keyspace: t.keyspace, key: key})
}

// DeleteRange removes every key in r when the transaction commits.
func (t *Txn) DeleteRange(r winnow.Range) error {
	return t.write(rangeStep(writeDeleteRange, t.keyspace, r))
}

func (t *Txn) write(s step) error {
	k := t.state.keyspace(s.keyspace)
	if k == nil {
		t.missing = s.keyspace
		return fmt.Errorf("winnowraft: the transaction will run again once keyspace %q exists: %w", s.keyspace, winnow.ErrConflict)
	}
	opt, _ := s.expiry.at(t.state.clock.Load())
	if err := s.do(t.working.In(k), opt); err != nil {
		return err
	}
	t.writes.add(s)
	return t.writes.err
}
