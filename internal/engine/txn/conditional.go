package txn

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/read"
)

// PutIf commits op if decide, given the key's present state, says so. Nothing else
// changes the key in between. The store is read without a lock, so decide may run again.
func (m *Manager) PutIf(op base.Entry, keyOnly bool, decide func(value []byte, found bool) bool) (bool, error) {
	if err := m.Committer.Check(&op); err != nil {
		return false, err
	}
	keepExpiry := op.Expiry == base.KeepExpiry
	for {
		value, found, err := m.Reader.Get(nil, op.Key, read.Query{Keyspace: op.Keyspace, KeyOnly: keyOnly})
		if errors.Is(err, base.ErrNotFound) {
			found.Expiry, found.Until = base.Never, base.Never
		} else if err != nil {
			return false, err
		}
		if !decide(value, err == nil) {
			return false, nil
		}
		if keepExpiry {
			op.Expiry = found.Expiry
		}
		reads := &readSet{keyspace: op.Keyspace, keys: [][]byte{op.Key}}
		check := validation{manager: m, reads: reads, expiry: found.Until, since: found.Seq}
		if err := check.commit(context.Background(), &op, nil, nil); !errors.Is(err, base.ErrConflict) {
			return err == nil, err
		}
		m.awaitWinner()
	}
}
