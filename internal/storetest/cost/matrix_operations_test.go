package cost

import (
	"bytes"
	"errors"
	"slices"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// An operation is a call on the subject, which checks its answer and leaves ten keys with the same values.
type operation struct {
	name    string
	limit   work
	do      func(*scene)
	once    bool // it cannot be repeated
	format2 bool // it needs that
}

// The limits are the rows of the guide's table, for the five sources that a scene has at most.
const blockSize = 4<<10 + 256

var (
	lookupCost = work{decoded: 6 * blockSize} // an old version takes a binary search
	scanCost   = work{steps: 100, decoded: 12 * blockSize}
	writeCost  = work{written: 400}
)

var operations = slices.Concat(
	[]operation{{name: "Commit of a long transaction", limit: writeCost.plus(scanCost, 1), do: commitOld, once: true}},
	readsThrough(presentReaders), readsThrough(oldReaders),
	[]operation{{name: "Estimate", do: func(s *scene) { Must(s, ErrorOf(s.db.Estimate(subjectRange))) }}},
	writes,
)

type namedReader struct {
	name string
	with func(s *scene, read func(*scene, Readable))
}

var presentReaders = []namedReader{
	{"the store", func(s *scene, read func(*scene, Readable)) { read(s, s.db) }},
	{"a new snapshot", func(s *scene, read func(*scene, Readable)) {
		snapshot := s.db.NewSnapshot()
		read(s, snapshot)
		Must(s, snapshot.Close())
	}},
	{"a new transaction", func(s *scene, read func(*scene, Readable)) {
		txn := s.db.Begin()
		read(s, txn)
		Must(s, txn.Rollback())
	}},
}

var oldReaders = []namedReader{
	{"an old snapshot", func(s *scene, read func(*scene, Readable)) { read(s, s.snapshot) }},
	{"an old transaction", func(s *scene, read func(*scene, Readable)) { read(s, s.txn) }},
}

var reads = []struct {
	name  string
	limit work
	do    func(*scene, Readable)
}{
	{"Get", lookupCost, func(s *scene, r Readable) { WantValue(s, r, subjectKey(hotKey), string(smallValue)) }},
	{"Get of an absent key", lookupCost, func(s *scene, r Readable) { WantValue(s, r, subjectKey(subjectKeys), "") }},
	{"Has", lookupCost, func(s *scene, r Readable) {
		if has, err := r.Has(subjectKey(0)); !has {
			s.Fatalf("the key is missing: %v", err)
		}
	}},
	{"GetMany", lookupCost.plus(lookupCost, 1), func(s *scene, r Readable) {
		values, err := r.GetMany([][]byte{subjectKey(9), subjectKey(0), subjectKey(hotKey), subjectKey(1), subjectKey(8)})
		if err != nil || slices.ContainsFunc(values, func(v []byte) bool { return !bytes.Equal(v, smallValue) }) {
			s.Fatalf("got %q, %v", values, err)
		}
	}},
	{"Scan", scanCost, func(s *scene, r Readable) { wantKeys(s, r, subjectRange, subjectKeys) }},
	{"Scan in reverse", scanCost, func(s *scene, r Readable) { wantKeys(s, r, subjectRange, subjectKeys, winnow.Reverse()) }},
	{"Scan with KeysOnly", scanCost, func(s *scene, r Readable) { wantKeys(s, r, subjectRange, subjectKeys, winnow.KeysOnly()) }},
	{"Scan of an empty range", scanCost, func(s *scene, r Readable) {
		wantKeys(s, r, winnow.Prefix([]byte("n/")), 0)
		wantKeys(s, r, winnow.Prefix([]byte("l/")), 0, winnow.Reverse())
	}},
	{"SeekGE and Next, without bounds", scanCost, func(s *scene, r Readable) {
		it := r.NewIterator(winnow.Range{})
		it.SeekGE(subjectRange.Start)
		walk(s, it, it.Next, subjectKey(subjectKeys-1))
	}},
	{"SeekLT and Prev, without bounds", scanCost, func(s *scene, r Readable) {
		it := r.NewIterator(winnow.Range{})
		it.SeekLT(subjectRange.End)
		walk(s, it, it.Prev, subjectKey(0))
	}},
}

// readsThrough returns each read through each of readers.
func readsThrough(readers []namedReader) (all []operation) {
	for _, r := range readers {
		for _, read := range reads {
			all = append(all, operation{name: read.name + " in " + r.name, limit: read.limit, do: func(s *scene) { r.with(s, read.do) }})
		}
	}
	return all
}

func wantKeys(s *scene, r Readable, span winnow.Range, want int, opts ...winnow.IterOption) {
	if got, err := ScanAll(r.Scan(span, opts...)); err != nil || len(got) != want {
		s.Fatalf("%d keys, want %d: %v", len(got), want, err)
	}
}

// walk moves from one end of the subject to the other, and closes the iterator.
func walk(s *scene, it *winnow.Iterator, move func() bool, last []byte) {
	for range subjectKeys - 1 {
		move()
	}
	if !bytes.Equal(it.Key(), last) {
		s.Fatalf("stands on %q, want %q: %v", it.Key(), last, it.Err())
	}
	Must(s, it.Close())
}

func commitOld(s *scene) {
	Must(s, s.committing.Put(subjectKey(0), smallValue))
	if err := s.committing.Commit(); s.conflicts {
		WantErr(s, err, winnow.ErrConflict)
	} else {
		Must(s, err)
	}
}

var writes = []operation{
	{name: "Put", limit: writeCost, do: func(s *scene) { Must(s, s.db.Put(subjectKey(s.head+hotKey), smallValue)) }},
	{name: "Merge, and a Get", format2: true, limit: writeCost.plus(lookupCost, 1), do: func(s *scene) {
		key := subjectKey(s.head + hotKey)
		Must(s, s.db.Merge(key, nil))
		WantValue(s, s.db, key, string(smallValue))
	}},
	{name: "Delete", limit: writeCost, do: func(s *scene) {
		key := subjectKey(s.head + hotKey)
		Must(s, errors.Join(s.db.Delete(key), s.db.Put(key, smallValue)))
	}},
	{name: "DeleteRange", limit: writeCost, do: func(s *scene) {
		key := subjectKey(s.head + hotKey)
		Must(s, errors.Join(s.db.DeleteRange(winnow.Prefix(key)), s.db.Put(key, smallValue)))
	}},
	{name: "Write of a batch that spans the store", limit: writeCost, do: func(s *scene) {
		var b winnow.Batch
		b.Put([]byte("0/first"), smallValue)
		b.Delete([]byte("~/last"))
		Must(s, s.db.Write(&b))
	}},
	{name: "CompareAndSwap", limit: writeCost.plus(lookupCost, 1), do: func(s *scene) {
		if swapped, err := s.db.CompareAndSwap(subjectKey(s.head+1), smallValue, smallValue); !swapped {
			s.Fatalf("no swap: %v", err)
		}
	}},
	{name: "Update", limit: writeCost.plus(lookupCost, 1), do: func(s *scene) {
		Must(s, s.db.Update(s.Context(), func(txn *winnow.Txn) error {
			value, err := txn.Get(subjectKey(s.head + 2))
			return errors.Join(err, txn.Put(subjectKey(s.head+2), value))
		}))
	}},
	{name: "a pop and a push", limit: writeCost.plus(scanCost, 1), do: func(s *scene) { Must(s, s.rotate(s.db)) }},
	{name: "a pop and a push in an Update", limit: writeCost.plus(scanCost, 1), do: func(s *scene) {
		Must(s, s.db.Update(s.Context(), func(txn *winnow.Txn) error { return s.rotate(txn) }))
	}},
}

// A writer is a store or a transaction.
type writer interface {
	Readable
	Put(key, value []byte, opts ...winnow.PutOption) error
	Delete(key []byte) error
}

// rotate treats the subject as a queue.
func (s *scene) rotate(w writer) error {
	pop(s, w, subjectRange, subjectKey(s.head))
	s.head++
	return w.Put(subjectKey(s.head+subjectKeys-1), smallValue)
}

// pop deletes the first key of span, which must be want. If that is nil, span must be empty.
func pop(t Tester, w writer, span winnow.Range, want []byte, opts ...winnow.IterOption) {
	it := w.NewIterator(span, opts...)
	if it.First(); !bytes.Equal(it.Key(), want) {
		t.Fatalf("the head is %q, want %q (error %v)", it.Key(), want, it.Err())
	}
	if Must(t, it.Close()); want != nil {
		Must(t, w.Delete(want))
	}
}
