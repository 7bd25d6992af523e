package winnow

import (
	"bytes"
	"iter"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/tree"
)

// Batch is a list of writes that [DB.Write] applies atomically, in order. The zero value is
// ready to use. It is for one goroutine at a time, and must not be copied once used.
//
// If an operation breaks a limit, Write returns [ErrTooLarge] until Reset.
//
// A batch belongs to no store until [Batch.In] is used, so [WithTTL] counts from time.Now. A store
// that has a clock of its own, [Options.Now], counts it from the time of Write instead.
type Batch struct {
	ops      batch.Batch
	ttls     []ttlAt
	keepsTTL bool
	err      error
	store    *engine.Engine // whose keyspaces it has operations in, or nil

	// What In returns has only these.
	root *Batch
	in   *Keyspace
}

// In returns the same batch, whose Put, Merge, Delete, DeleteRange and All are those of keyspace k or,
// if that is nil, of the default one. Everything else is still about the whole batch.
func (b *Batch) In(k *Keyspace) *Batch { return &Batch{root: b.whole(), in: k} }

func (b *Batch) whole() *Batch {
	if b.root != nil {
		return b.root
	}
	return b
}

func (b *Batch) keyspace() uint32 {
	if b.in == nil {
		return 0
	}
	return b.in.keyspace
}

// ttlAt is a put or a merge that was given WithTTL.
type ttlAt struct {
	offset int
	ttl    int64
}

// Put adds the setting of key to value.
func (b *Batch) Put(key, value []byte, opts ...PutOption) {
	b.add(batch.Put(key, value, b.whole().expiry(opts)))
}

// Merge adds the merging of operand into the value of key. Write refuses the batch if the keyspace's
// Merge would refuse the operand.
func (b *Batch) Merge(key, operand []byte, opts ...PutOption) {
	b.add(batch.Merge(key, operand, b.whole().expiry(opts)))
}

// expiry returns that of the next operation.
func (b *Batch) expiry(opts []PutOption) int64 {
	o := last(opts)
	if o.ttl > 0 {
		o.expiry, b.ttls = time.Now().UnixMilli()+o.ttl, append(b.ttls, ttlAt{len(b.ops.Data), o.ttl})
	}
	b.keepsTTL = b.keepsTTL || o.expiry == base.KeepExpiry
	return o.expiry
}

// Delete adds the removal of key.
func (b *Batch) Delete(key []byte) { b.add(batch.Delete(key)) }

// DeleteRange adds the removal of every key in r. An empty range adds nothing.
func (b *Batch) DeleteRange(r Range) { b.add(batch.DeleteRange(base.Range(r))) }

func (b *Batch) add(op base.Entry) {
	w := b.whole()
	if w.err != nil {
		return
	}
	if b.in != nil {
		if w.store != nil && w.store != b.in.engine {
			w.err = tree.ErrForeign
			return
		}
		w.store, op.Keyspace = b.in.engine, b.in.keyspace
	}
	w.err = w.ops.Add(&op)
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.whole().ops.Count }

// Size returns the bytes that the operations take: their keys and values, and a few more each.
func (b *Batch) Size() int { return len(b.whole().ops.Data) }

// Err returns the [ErrTooLarge] that Write would, or nil. A batch takes no more operations
// after one that breaks a limit, so check it before you rely on All.
func (b *Batch) Err() error { return b.whole().err }

// Reset empties the batch, and keeps its memory for the next use.
func (b *Batch) Reset() {
	w := b.whole()
	w.ops.Reset()
	*w = Batch{ops: w.ops, ttls: w.ttls[:0]}
}

// resolve returns the operations, with each TTL counted by the clock of e.
func (b *Batch) resolve(e *engine.Engine) batch.Batch {
	if len(b.ttls) == 0 || !e.OwnClock() {
		return b.ops
	}
	ops, now := b.ops, e.Tree.Clock.Now()
	ops.Data = bytes.Clone(ops.Data)
	for _, put := range b.ttls {
		batch.SetExpiry(ops.Data[put.offset:], now+put.ttl)
	}
	return ops
}

// Op is one operation of a [Batch] or a [Change].
type Op struct {
	Kind    OpKind
	Key     []byte    // of all but OpDeleteRange
	Value   []byte    // of OpPut, and the operand of OpMerge
	Expiry  time.Time // of those two; zero for never
	KeepTTL bool      // likewise, instead of Expiry
	Range   Range     // of OpDeleteRange
	// Keyspace names the operation's keyspace. It is empty for the default one.
	Keyspace string
}

// OpKind says what an [Op] does.
type OpKind int

// The kinds of operation. A later release may add more.
const (
	OpPut OpKind = iota + 1
	OpDelete
	OpDeleteRange
	OpMerge
	OpDropKeyspace // only in a Change, and alone there
)

// All yields the operations of one keyspace in order: the default one, unless b is from [Batch.In].
// Their slices point into the batch: they must not be changed, and hold until Reset.
func (b *Batch) All() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		var name string
		if b.in != nil {
			name = b.in.name
		}
		var e base.Entry
		for r := batch.NewReader(b.whole().ops.Data); r.Next(&e); {
			if e.Keyspace == b.keyspace() && !yield(opOf(&e, name)) {
				return
			}
		}
	}
}

func opOf(e *base.Entry, keyspace string) Op {
	op := Op{Kind: OpPut, Key: e.Key, Value: e.Value, Expiry: expiryTime(e.Expiry), KeepTTL: e.Expiry == base.KeepExpiry}
	switch e.Kind {
	case base.KindMerge:
		op.Kind = OpMerge
	case base.KindDelete:
		op.Kind = OpDelete
	case base.KindDeleteRange:
		op = Op{Kind: OpDeleteRange, Range: Range{e.Key, e.Value}}
	case base.KindDrop:
		return Op{Kind: OpDropKeyspace, Keyspace: string(e.Key)}
	}
	op.Keyspace = keyspace
	return op
}
