package winnowraft

import (
	"context"
	"iter"
	"time"

	"github.com/winnow/winnow"
)

// WithContext returns the same reads and writes with ctx bound to them, for code that also runs on a plain store.
func (w *writer) WithContext(ctx context.Context) winnow.ReadWriter {
	return boundWriter{boundReader{ctx, &w.reader}, w}
}

// Local returns reads of the keys as this node has them, which ask no other. They work without a
// majority, and may lack any number of acknowledged writes, those made through this node included.
func (w *writer) Local() winnow.Reader {
	return boundReader{context.Background(), &reader{w.node, w.keyspace, true}}
}

type boundReader struct {
	ctx context.Context
	r   *reader
}

func (b boundReader) Get(key []byte) ([]byte, error)          { return b.r.Get(b.ctx, key) }
func (b boundReader) GetMany(keys [][]byte) ([][]byte, error) { return b.r.GetMany(b.ctx, keys) }
func (b boundReader) Has(key []byte) (bool, error)            { return b.r.Has(b.ctx, key) }

func (b boundReader) GetWithExpiry(key []byte) ([]byte, time.Time, error) {
	return b.r.GetWithExpiry(b.ctx, key)
}

func (b boundReader) Scan(rng winnow.Range, opts ...winnow.IterOption) iter.Seq2[winnow.Entry, error] {
	return b.r.Scan(b.ctx, rng, opts...)
}

type boundWriter struct {
	boundReader
	w *writer
}

func (b boundWriter) Delete(key []byte) error          { return b.w.Delete(b.ctx, key) }
func (b boundWriter) DeleteRange(r winnow.Range) error { return b.w.DeleteRange(b.ctx, r) }

func (b boundWriter) Put(key, value []byte, opts ...winnow.PutOption) error {
	return b.w.Put(b.ctx, key, value, opts...)
}

func (b boundWriter) Merge(key, operand []byte, opts ...winnow.PutOption) error {
	return b.w.Merge(b.ctx, key, operand, opts...)
}

func (b boundWriter) PutIfAbsent(key, value []byte, opts ...winnow.PutOption) (bool, error) {
	return b.w.PutIfAbsent(b.ctx, key, value, opts...)
}

func (b boundWriter) CompareAndSwap(key, old, new []byte, opts ...winnow.PutOption) (bool, error) {
	return b.w.CompareAndSwap(b.ctx, key, old, new, opts...)
}
