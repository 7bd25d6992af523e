package compaction

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge/operand"
)

// A value in a blob file is written again for operands of at least this share of its size.
const blobFoldShare = 8

// A folder joins the operands that a versionFilter keeps, where no reader could tell: they are
// neighbours, in one stripe, and expire together. With the put below them, or if nothing is below
// them, they become a put. What the operator fails on stays apart, and loses nothing.
type folder struct {
	filter   *versionFilter
	operator *operand.Operator
	keep     func(*base.Entry, decision) error
	blobs    manifest.Blobs // that it may read
	eager    bool           // it writes a blob again for any operand

	fold     operand.Fold
	open     base.Entry // what the operands in fold have in common; its Seq is the newest's
	decision decision
	bottom   bool // no table beneath the output has the key
	failed   bool // on open.Key
	blob     []byte
}

// folding returns what takes the entries that filter keeps, and gives keep their folds. Its end
// must be called after the last.
func (p *Plan) folding(filter *versionFilter, blobs manifest.Blobs, keep func(*base.Entry, decision) error) (add func(*base.Entry, decision) error, end func() error) {
	if p.keyspace == nil || !p.keyspace.Operator.Usable() {
		return keep, func() error { return nil }
	}
	f := &folder{filter: filter, operator: p.keyspace.Operator, keep: keep, blobs: blobs, eager: p.manual}
	return f.add, func() error { return f.close(f.bottom) }
}

func (f *folder) add(e *base.Entry, d decision) error {
	if f.fold.Len() > 0 {
		sameKey := bytes.Equal(e.Key, f.open.Key)
		if sameKey && f.filter.stripeOf(e.Seq) == f.filter.stripeOf(f.open.Seq) {
			if took, err := f.join(e); took || err != nil {
				return err
			}
		}
		if err := f.close(!sameKey && f.bottom); err != nil {
			return err
		}
	}
	if e.Kind != base.KindMerge || f.failed && bytes.Equal(e.Key, f.open.Key) {
		return f.keep(e, d)
	}
	f.open = base.Entry{Key: append(f.open.Key[:0], e.Key...), Seq: e.Seq, Expiry: e.Expiry}
	f.decision, f.bottom, f.failed = d, !f.filter.mayBeOlder(e.Key), false
	f.fold.Reset(f.operator)
	return f.fold.Add(e.Value, e.Seq) // one value alone cannot fail
}

// join reports whether it has taken e, the next older entry in the stripe.
func (f *folder) join(e *base.Entry) (took bool, err error) {
	if e.Kind == base.KindDelete {
		return true, f.close(true)
	}
	if e.Expiry != f.open.Expiry {
		return false, nil
	}
	value := e.Value
	if e.Kind == base.KindBlob {
		if !f.eager && int64(f.fold.Size())*blobFoldShare < blobBytes(e) {
			return false, nil
		}
		if f.blob, err = f.blobs.ReadUnpinned(f.blob[:0], e.Value); err != nil {
			return false, nil //nolint:nilerr // the reference stays, and a read of it reports the error
		}
		value = f.blob
	}
	f.failed = f.fold.Add(value, e.Seq) != nil
	if f.failed || e.Kind.IsPut() {
		return true, f.close(e.Kind.IsPut())
	}
	return true, nil
}

// close passes on what fold holds. If settled is set, nothing older counts, so its oldest part is a put.
func (f *folder) close(settled bool) error {
	if !f.failed {
		_, err := f.fold.Finish()
		f.failed = err != nil
	}
	defer f.fold.Reset(f.operator)
	e, left := &f.open, f.fold.Len()
	for e.Seq, e.Value = range f.fold.Parts() {
		e.Kind = base.KindMerge
		if left--; left == 0 && settled {
			e.Kind = base.KindPut
			f.filter.renumber(e)
		}
		if err := f.keep(e, f.decision); err != nil {
			return err
		}
	}
	return nil
}
