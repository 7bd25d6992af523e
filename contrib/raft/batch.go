package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

// Batch is a list of writes that [Node.Write] applies atomically, in order. The zero value is ready
// to use. It is for one goroutine at a time, and must not be copied once used.
//
// If an operation breaks a limit, Write returns [winnow.ErrTooLarge] until Reset.
type Batch struct {
	steps  []byte
	count  int
	merged []string // the keyspaces that it has merges in
	err    error

	// What In returns has only these.
	root     *Batch
	keyspace string
}

// In returns the same batch, whose Put, Merge, Delete and DeleteRange are those of keyspace k or,
// if that is nil, of the default one.
func (b *Batch) In(k *Keyspace) *Batch { return &Batch{root: b.whole(), keyspace: nameOf(k)} }

func (b *Batch) whole() *Batch {
	if b.root != nil {
		return b.root
	}
	return b
}

// Put adds the setting of key to value.
func (b *Batch) Put(key, value []byte, opts ...winnow.PutOption) {
	b.add(step{kind: writePut, keyspace: b.keyspace, key: key, value: value, expiry: expiryOf(opts)})
}

// Merge adds the merging of operand into the value of key.
func (b *Batch) Merge(key, operand []byte, opts ...winnow.PutOption) {
	b.add(step{kind: writeMerge, keyspace: b.keyspace, key: key, value: operand, expiry: expiryOf(opts)})
}

// Delete adds the removal of key.
func (b *Batch) Delete(key []byte) { b.add(step{kind: writeDelete, keyspace: b.keyspace, key: key}) }

// DeleteRange adds the removal of every key in r.
func (b *Batch) DeleteRange(r winnow.Range) { b.add(rangeStep(writeDeleteRange, b.keyspace, r)) }

func (b *Batch) add(s step) {
	w := b.whole()
	size := len(s.keyspace) + len(s.key) + len(s.value)
	switch {
	case w.err != nil:
	case len(s.key) > winnow.MaxKeySize && s.kind >= writePut && s.kind != writeDeleteRange:
		w.err = tooLarge("key", len(s.key), winnow.MaxKeySize)
	case len(w.steps)+size > MaxWriteSize:
		w.err = tooLarge("write", len(w.steps)+size, MaxWriteSize)
	default:
		w.steps = appendStep(slices.Grow(w.steps, size+24), s)
		w.count++
		if s.kind == writeMerge && !slices.Contains(w.merged, s.keyspace) {
			w.merged = append(w.merged, s.keyspace)
		}
	}
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.whole().count }

// Size returns the bytes that the operations take, which [MaxWriteSize] bounds.
func (b *Batch) Size() int { return len(b.whole().steps) }

// Reset empties the batch, and keeps its memory for the next use.
func (b *Batch) Reset() {
	w := b.whole()
	*w = Batch{steps: w.steps[:0]}
}

// Write applies b atomically, in all its keyspaces. It leaves b as it was.
func (n *Node) Write(ctx context.Context, b *Batch) error {
	if b == nil {
		return errors.New("winnowraft: Write of a nil batch")
	}
	_, err := n.submitBatch(ctx, b.whole(), 0)
	return err
}

func (n *Node) submitBatch(ctx context.Context, b *Batch, losses uint64) (bool, error) {
	if b.err != nil {
		return false, b.err
	}
	request := append(appendNumbers(make([]byte, 0, len(b.steps)+2), losses), b.steps...)
	for _, keyspace := range b.merged {
		operator := n.cfg.operator(keyspace)
		if operator == "" {
			return false, fmt.Errorf("winnowraft: the node's Config gives keyspace %q no merge operator: %w", keyspace, winnow.ErrMerge)
		}
		request = appendStep(request, step{kind: checkOperator, keyspace: keyspace, tag: []byte(operator)})
	}
	return n.submit(ctx, request, false)
}
