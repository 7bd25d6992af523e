package read

import (
	"iter"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// pinned runs do, which resolves the key of e, and keeps its error.
func (it *Iterator) pinned(e *base.Entry, keyOnly bool, do func(l *lookup, own iter.Seq[*base.Entry]) error) {
	p := &it.reader.parts
	pin, err := p.Tree.Tables.Cache.Enter()
	if it.err = err; err != nil {
		return
	}
	defer pin.Leave()
	l := &it.lookup
	l.ReadState, l.reader, l.keyspace, l.stats = it.ref.ReadState, it.reader, it.keyspace, &p.Counters.Stripes[it.ref.Stripe]
	l.query, l.time, l.timed, l.many = Query{Snapshot: it.snapshot, KeyOnly: keyOnly}, it.time, true, true
	l.entry, l.until = *e, base.Never
	var own iter.Seq[*base.Entry]
	if it.sources.Source() < it.sources.firstMem {
		own = it.txn.Chain()
	}
	it.err = do(l, own)
}

// resolved returns what stands for e, an operand that no range deletion hides, or nil if all the
// parts of its key have expired. The value is made only when it is asked for.
func (it *Iterator) resolved(e *base.Entry) (live *base.Entry) {
	it.operand = base.Entry{Key: e.Key, Seq: e.Seq, Expiry: e.Expiry, Kind: base.KindMerge}
	if e.Expiry == base.Never {
		return &it.operand
	}
	it.pinned(e, true, func(l *lookup, own iter.Seq[*base.Entry]) error {
		outcome, err := l.resolve(e.Key, own, nil)
		if outcome == Found {
			it.operand.Expiry, live = l.entry.Expiry, &it.operand
		}
		return err
	})
	return live
}

// readMerged appends the value of the current key, which has operands, to dst.
func (it *Iterator) readMerged(dst []byte) []byte {
	it.pinned(it.entry, false, func(l *lookup, own iter.Seq[*base.Entry]) error {
		_, err := l.resolve(it.entry.Key, own, nil)
		if err != nil {
			return err
		}
		if dst = append(dst, l.entry.Value...); it.txn != nil {
			it.txn.HoldsUntil(l.until)
		}
		return nil
	})
	return dst
}

// Parts yields what a copy needs of the current key: its operands from newest to oldest, and then
// its put, as far as they have not expired. It needs no operator, and fails as Value does.
func (it *Iterator) Parts() iter.Seq[*base.Entry] {
	return func(yield func(*base.Entry) bool) {
		e := &it.part
		if it.entry.Kind != base.KindMerge {
			if *e = batch.Put(it.Key(), it.Value(), it.Expiry()); it.err == nil {
				yield(e)
			}
			return
		}
		for r := batch.NewReader(it.copyParts()); it.err == nil && r.Next(e); {
			if e.Key = it.Key(); !yield(e) {
				return
			}
		}
	}
}

// copyParts returns the parts as a batch without keys, since the caller must not run under a pin.
func (it *Iterator) copyParts() []byte {
	it.copied &^= valueCopied
	it.pinned(it.entry, false, func(l *lookup, own iter.Seq[*base.Entry]) error {
		r := l.resolverFor(it.entry.Key)
		r.copying, r.copied = true, it.value[:0]
		err := r.walk(own)
		it.value = r.copied
		return err
	})
	return it.value
}

func (r *resolver) copyPart(e *base.Entry) bool {
	if e.Expiry > r.time {
		part := batch.Put(nil, r.valueOf(e), e.Expiry)
		if e.Kind == base.KindMerge {
			part.Kind = base.KindMerge
		}
		r.copied = batch.Append(r.copied, &part)
	}
	return r.err == nil
}
