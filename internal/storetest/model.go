package storetest

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

// Epoch is the time of the stores whose clock stands still, and the start of a FakeClock.
var Epoch = time.UnixMilli(1e12)

// Readable is the reads that DB, Keyspace, Snapshot and Txn share.
type Readable interface {
	winnow.Reader
	GetAppend(dst, key []byte) ([]byte, error)
	NewIterator(r winnow.Range, opts ...winnow.IterOption) *winnow.Iterator
}

// Writable is the writes that DB, Keyspace, Txn and BatchWriter share.
type Writable interface {
	Put(key, value []byte, opts ...winnow.PutOption) error
	Merge(key, operand []byte, opts ...winnow.PutOption) error
	Delete(key []byte) error
	DeleteRange(r winnow.Range) error
}

// Perform makes the call that op describes.
func Perform(w Writable, op winnow.Op, opts ...winnow.PutOption) error {
	switch op.Kind {
	case winnow.OpMerge:
		return w.Merge(op.Key, op.Value, opts...)
	case winnow.OpDelete:
		return w.Delete(op.Key)
	case winnow.OpDeleteRange:
		return w.DeleteRange(op.Range)
	}
	return w.Put(op.Key, op.Value, opts...)
}

// BatchWriter makes a Batch a Writable.
type BatchWriter struct{ *winnow.Batch }

// Put adds a put, and returns the batch's error.
func (b BatchWriter) Put(k, v []byte, o ...winnow.PutOption) error {
	b.Batch.Put(k, v, o...)
	return b.Err()
}

// Merge adds a merge, and returns the batch's error.
func (b BatchWriter) Merge(k, v []byte, o ...winnow.PutOption) error {
	b.Batch.Merge(k, v, o...)
	return b.Err()
}

// Delete adds a deletion, and returns the batch's error.
func (b BatchWriter) Delete(k []byte) error { b.Batch.Delete(k); return b.Err() }

// DeleteRange adds a range deletion, and returns the batch's error.
func (b BatchWriter) DeleteRange(r winnow.Range) error { b.Batch.DeleteRange(r); return b.Err() }

// A Model is what a store should hold. Expired entries stay in it.
type Model map[string]winnow.Entry

// Get returns key's entry, unless there is none or it has expired.
func (m Model) Get(key []byte, now time.Time) (winnow.Entry, bool) {
	e, ok := m[string(key)]
	if !ok || !e.Expiry.IsZero() && !e.Expiry.After(now) {
		return winnow.Entry{}, false
	}
	return e, true
}

// Apply changes the model as op changes a store. A merge must be under Concat, and expire with its key.
func (m Model) Apply(op winnow.Op, now time.Time) {
	switch op.Kind {
	case winnow.OpPut, winnow.OpMerge:
		old, _ := m.Get(op.Key, now)
		if op.KeepTTL {
			op.Expiry = old.Expiry
		}
		if op.Kind == winnow.OpMerge {
			op.Value = slices.Concat(old.Value, op.Value)
		}
		m[string(op.Key)] = winnow.Entry{Key: bytes.Clone(op.Key), Value: bytes.Clone(op.Value), Expiry: op.Expiry}
	case winnow.OpDelete:
		delete(m, string(op.Key))
	case winnow.OpDeleteRange:
		maps.DeleteFunc(m, func(k string, _ winnow.Entry) bool { return InRange(op.Range, k) })
	}
}

// Scan returns the live entries in r, in order.
func (m Model) Scan(r winnow.Range, now time.Time) (entries []winnow.Entry) {
	for _, k := range slices.Sorted(maps.Keys(m)) {
		if e, ok := m.Get([]byte(k), now); ok && InRange(r, k) {
			entries = append(entries, e)
		}
	}
	return entries
}

// InRange reports whether k lies in r.
func InRange(r winnow.Range, k string) bool {
	return k >= string(r.Start) && (r.End == nil || k < string(r.End))
}
