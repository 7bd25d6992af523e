package txn

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/read"
)

// PutIf commits op if decide, given the key's present state, says so. Nothing else
// changes the key in between. The store is read without a lock, so decide may run again.
func (m *Manager) PutIf(op base.Entry, keyOnly bool, decide func(value []byte, found bool) bool) (bool, error) {
	if err := errors.Join(base.CheckLimits(&op), m.Committer.Writable()); err != nil {
		return false, err
	}
	keepExpiry := op.Expiry == base.KeepExpiry
	for {
		value, expiry, seq, err := m.Reader.Get(nil, op.Key, read.Query{KeyOnly: keyOnly})
		if errors.Is(err, base.ErrNotFound) {
			expiry = base.Never
		} else if err != nil {
			return false, err
		}
		if !decide(value, err == nil) {
			return false, nil
		}
		if keepExpiry {
			op.Expiry = expiry
		}
		check := validation{manager: m, reads: &readSet{expiry: expiry, keys: [][]byte{op.Key}}, since: seq}
		if err := check.commit(context.Background(), &op, batch.Batch{}, nil); !errors.Is(err, base.ErrConflict) {
			return err == nil, err
		}
		m.awaitWinner()
	}
}
