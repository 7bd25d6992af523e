package winnowraft

import (
	"context"
	"errors"

	"github.com/winnow/winnow"
)

// Keyspace is a named set of keys, with the reads and writes of a [Node]. It exists from its first
// write until it is dropped, and reads as empty otherwise. Its options come from [Config.Keyspace].
//
// To span keyspaces atomically, see [Batch.In] and [Txn.In].
type Keyspace struct{ writer }

// Keyspace returns the keyspace with the given name, and asks no other node. The empty name is the
// default keyspace's, and "winnow.raft" is reserved.
func (n *Node) Keyspace(name string) (*Keyspace, error) {
	if err := checkKeyspaceName(name); err != nil {
		return nil, err
	}
	return &Keyspace{writer{reader{node: n, keyspace: name}}}, nil
}

// Name returns the keyspace's name.
func (k *Keyspace) Name() string { return k.keyspace }

func nameOf(k *Keyspace) string {
	if k == nil {
		return ""
	}
	return k.keyspace
}

// Keyspaces returns the names of the keyspaces in order, without the default one.
func (n *Node) Keyspaces(ctx context.Context) (names []string, err error) {
	err = n.read(ctx, func(s *state) error {
		names = s.names()
		return nil
	})
	return names, err
}

// DropKeyspace removes a keyspace with all its keys. It is no error if there is none.
func (n *Node) DropKeyspace(ctx context.Context, name string) error {
	if name == "" {
		return errors.New("winnowraft: the default keyspace cannot be dropped: DeleteRange of the zero Range empties it")
	} else if err := checkKeyspaceName(name); err != nil {
		return err
	}
	_, err := n.submit(ctx, appendStep(appendNumbers(nil, 0), step{kind: writeDrop, keyspace: name}), true)
	return err
}

// writer gives Node and Keyspace the same methods.
type writer struct{ reader }

// Put sets key to value. A TTL counts from when the leader takes the write, by the cluster's clock.
func (w *writer) Put(ctx context.Context, key, value []byte, opts ...winnow.PutOption) error {
	_, err := w.do(ctx, step{kind: writePut, key: key, value: value, expiry: expiryOf(opts)})
	return err
}

// Merge changes the value of key by operand, as the keyspace's merge operator says.
func (w *writer) Merge(ctx context.Context, key, operand []byte, opts ...winnow.PutOption) error {
	_, err := w.do(ctx, step{kind: writeMerge, key: key, value: operand, expiry: expiryOf(opts)})
	return err
}

// Delete removes key. It is no error if there is none.
func (w *writer) Delete(ctx context.Context, key []byte) error {
	_, err := w.do(ctx, step{kind: writeDelete, key: key})
	return err
}

// DeleteRange removes every key in r. The zero Range is the whole keyspace.
func (w *writer) DeleteRange(ctx context.Context, r winnow.Range) error {
	_, err := w.do(ctx, rangeStep(writeDeleteRange, w.keyspace, r))
	return err
}

// PutIfAbsent sets key to value unless it has one, atomically against every other write in the cluster.
func (w *writer) PutIfAbsent(ctx context.Context, key, value []byte, opts ...winnow.PutOption) (stored bool, err error) {
	return w.do(ctx, step{kind: checkAbsent, key: key}, step{kind: writePut, key: key, value: value, expiry: expiryOf(opts)})
}

// CompareAndSwap sets key to new if its value is old, atomically against every other write in the
// cluster. It returns false for an absent key, whatever old is.
func (w *writer) CompareAndSwap(ctx context.Context, key, old, new []byte, opts ...winnow.PutOption) (swapped bool, err error) {
	return w.do(ctx, step{kind: checkValue, key: key, value: old}, step{kind: writePut, key: key, value: new, expiry: expiryOf(opts)})
}

func (w *writer) do(ctx context.Context, steps ...step) (bool, error) {
	var b Batch
	for _, s := range steps {
		s.keyspace = w.keyspace
		b.add(s)
	}
	return w.node.submitBatch(ctx, &b, 0)
}
