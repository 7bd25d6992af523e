package winnow

import (
	"bytes"
	"iter"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine"
)

// Batch is a list of writes that [DB.Write] applies atomically, in order. The zero value is
// ready to use. It is for one goroutine at a time, and must not be copied once used.
//
// If an operation breaks a limit, Write returns [ErrTooLarge] until Reset.
//
// A batch belongs to no store, so [WithTTL] counts from time.Now. A store that has a clock
// of its own, [Options.Now], counts it from the time of Write instead.
type Batch struct {
	ops      batch.Batch
	ttls     []ttlAt
	keepsTTL bool
	err      error
}

// ttlAt is a put that was given WithTTL.
type ttlAt struct {
	offset int
	ttl    int64
}

// Put adds the setting of key to value.
func (b *Batch) Put(key, value []byte, opts ...PutOption) {
	o := last(opts)
	if o.ttl > 0 {
		o.expiry, b.ttls = time.Now().UnixMilli()+o.ttl, append(b.ttls, ttlAt{len(b.ops.Data), o.ttl})
	}
	b.keepsTTL = b.keepsTTL || o.expiry == base.KeepExpiry
	b.add(batch.Put(key, value, o.expiry))
}

// Delete adds the removal of key.
func (b *Batch) Delete(key []byte) { b.add(batch.Delete(key)) }

// DeleteRange adds the removal of every key in r. An empty range adds nothing.
func (b *Batch) DeleteRange(r Range) { b.add(batch.DeleteRange(base.Range(r))) }

func (b *Batch) add(op base.Entry) {
	if b.err == nil {
		b.err = b.ops.Add(&op)
	}
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.ops.Count }

// Size returns the bytes that the operations take: their keys and values, and a few more each.
func (b *Batch) Size() int { return len(b.ops.Data) }

// Err returns the [ErrTooLarge] that Write would, or nil. A batch takes no more operations
// after one that breaks a limit, so check it before you rely on All.
func (b *Batch) Err() error { return b.err }

// Reset empties the batch, and keeps its memory for the next use.
func (b *Batch) Reset() {
	b.ops.Reset()
	b.ttls, b.keepsTTL, b.err = b.ttls[:0], false, nil
}

// resolve returns the operations, with each TTL counted by the clock of e.
func (b *Batch) resolve(e *engine.Engine) batch.Batch {
	if len(b.ttls) == 0 || !e.OwnClock() {
		return b.ops
	}
	ops, now := batch.Batch{Data: bytes.Clone(b.ops.Data), Count: b.ops.Count}, e.Tree.Clock.Now()
	for _, put := range b.ttls {
		batch.SetExpiry(ops.Data[put.offset:], now+put.ttl)
	}
	return ops
}

// Op is one operation of a [Batch].
type Op struct {
	Kind    OpKind
	Key     []byte    // of OpPut and OpDelete
	Value   []byte    // of OpPut
	Expiry  time.Time // of OpPut; zero for never
	KeepTTL bool      // of OpPut, instead of Expiry
	Range   Range     // of OpDeleteRange
}

// OpKind says what an [Op] does.
type OpKind int

// The kinds of operation. A later release may add more.
const (
	OpPut OpKind = iota + 1
	OpDelete
	OpDeleteRange
)

// All yields the operations in order. Their slices point into the batch: they must not be
// changed, and hold until Reset.
func (b *Batch) All() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		var e base.Entry
		for r := batch.NewReader(b.ops.Data); r.Next(&e); {
			op := Op{Kind: OpDelete, Key: e.Key}
			switch e.Kind {
			case base.KindPut:
				op = Op{Kind: OpPut, Key: e.Key, Value: e.Value, Expiry: expiryTime(e.Expiry), KeepTTL: e.Expiry == base.KeepExpiry}
			case base.KindDeleteRange:
				op = Op{Kind: OpDeleteRange, Range: Range{e.Key, e.Value}}
			}
			if !yield(op) {
				return
			}
		}
	}
}
