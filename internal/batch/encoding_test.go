package batch

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

var samples = []base.Entry{
	Put(nil, nil, base.Never),
	Put([]byte("key"), bytes.Repeat([]byte("v"), 128), base.Never),
	Put([]byte("key"), []byte("until"), -1),
	Delete([]byte("key")),
	DeleteRange(base.Range{Start: []byte("a"), End: []byte("b")}),
	DeleteRange(base.Range{}),
	Merge([]byte("key"), []byte("operand"), 7),
	{Kind: base.KindMerge, Keyspace: 300, Key: []byte("key"), Expiry: base.Never},
	{Kind: base.KindDeleteRange, Keyspace: 1, Key: []byte("a"), Expiry: base.Never},
}

func decode(data []byte) (ops []base.Entry) {
	var op base.Entry
	for r := NewReader(data); r.Next(&op); {
		ops = append(ops, op)
	}
	return ops
}

func same(a, b base.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Kind == b.Kind && a.Expiry == b.Expiry && a.Keyspace == b.Keyspace
}

func TestABatchParsesOnlyBetweenOperations(t *testing.T) {
	var b Batch
	ends := []int{0}
	for i, op := range samples {
		if err := b.Add(&op); err != nil || len(b.Data)-ends[i] != EncodedLen(&op) {
			t.Fatalf("operation %d takes %d bytes, not %d: %v", i, len(b.Data)-ends[i], EncodedLen(&op), err)
		}
		ends = append(ends, len(b.Data))
	}
	for n := range len(b.Data) + 1 {
		got, ok := Parse(b.Data[:n])
		count := slices.Index(ends, n)
		if ok != (count >= 0) || ok && (got.Count != count || !slices.EqualFunc(decode(got.Data), samples[:count], same)) {
			t.Errorf("%d bytes give %d operations (whole: %v)", n, got.Count, ok)
		}
	}
}

func TestWhatHasNoEncodingIsLeftOutOrRefused(t *testing.T) {
	var b Batch
	long := make([]byte, base.MaxKeySize+1)
	for _, op := range []base.Entry{Put(long, nil, base.Never), Delete(long), DeleteRange(base.Range{End: long})} {
		if _, ok := Parse(Append(nil, &op)); ok || !errors.Is(b.Add(&op), base.ErrTooLarge) {
			t.Errorf("a long key was accepted in an operation of kind %d", op.Kind)
		}
	}
	for _, r := range []base.Range{{End: []byte{}}, {Start: []byte("b"), End: []byte("a")}} {
		if op := DeleteRange(r); b.Add(&op) != nil || b.Count+len(b.Data) > 0 {
			t.Errorf("the empty range %q was added", r)
		}
	}
	for _, tag := range []byte{3, 7, base.TagExpires, base.TagExpires | 2, startTag} {
		if _, ok := Parse([]byte{tag, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}); ok {
			t.Errorf("the tag %#x was accepted", tag)
		}
	}
}

// FuzzParse checks that a record is a batch, a start or neither, and survives being encoded again.
func FuzzParse(f *testing.F) {
	f.Add(Start(300))
	f.Add(Append(nil, new(Drop(2, "name"))))
	f.Add([]byte{1, 0xFF, 0xFF, 0xFF, 0xFF, 0x0F})
	for _, op := range samples {
		f.Add(Append(Append(nil, &op), &op))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, isBatch := Parse(data)
		if seq, isStart := ParseStart(data); isStart {
			if again, ok := ParseStart(Start(seq)); isBatch || !ok || again != seq {
				t.Fatalf("the start %d comes back as %d (a batch too: %v)", seq, again, isBatch)
			}
		}
		if !isBatch {
			return
		}
		var again Batch
		for _, op := range decode(data) {
			if err := again.Add(&op); err != nil {
				t.Fatal(err)
			}
		}
		if again.Count != b.Count || !slices.Equal(again.Keyspaces, b.Keyspaces) || !slices.EqualFunc(decode(again.Data), decode(data), same) {
			t.Fatalf("%q comes back as %q", data, again.Data)
		}
	})
}
