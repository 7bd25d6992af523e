package winnowraft

import (
	"crypto/sha256"
	"errors"
	"hash"
	"iter"
	"time"

	"github.com/winnow/winnow"
)

// view returns a keyspace as txn sees it or, if that is nil, as it is now.
func (s *state) view(txn *winnow.Txn, name string) winnow.Reader {
	switch k := s.keyspace(name); {
	case k == nil:
		return emptyView{}
	case txn == nil:
		return k
	default:
		return txn.In(k)
	}
}

type emptyView struct{}

func (emptyView) Get([]byte) ([]byte, error) { return nil, winnow.ErrNotFound }

func (emptyView) GetWithExpiry([]byte) ([]byte, time.Time, error) {
	return nil, time.Time{}, winnow.ErrNotFound
}

func (emptyView) GetMany(keys [][]byte) ([][]byte, error) { return make([][]byte, len(keys)), nil }

func (emptyView) Has([]byte) (bool, error) { return false, nil }

func (emptyView) Scan(winnow.Range, ...winnow.IterOption) iter.Seq2[winnow.Entry, error] {
	return func(func(winnow.Entry, error) bool) {}
}

const digestSize = 16

// digest sums what v has at the step's key or in its range. Nodes share no sequence numbers, so a
// transaction is validated by content. A merge that fails does so on every node, and counts as content.
func (s *step) digest(v winnow.Reader) ([]byte, error) {
	h := sha256.New()
	var err error
	if s.kind == checkKey {
		var e winnow.Entry
		if e.Value, e.Expiry, err = v.GetWithExpiry(s.key); err == nil {
			hashEntry(h, e)
		}
	} else {
		for e, scanErr := range v.Scan(s.keyRange(), winnow.KeysOnly()) {
			if err = scanErr; err != nil {
				break
			}
			if e.Value, _, err = v.GetWithExpiry(e.Key); errors.Is(err, winnow.ErrMerge) {
				h.Write([]byte{0})
			} else if err != nil {
				break
			}
			hashEntry(h, e)
		}
	}
	if errors.Is(err, winnow.ErrMerge) {
		h.Write([]byte{0})
	} else if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return nil, err
	}
	return h.Sum(nil)[:digestSize], nil
}

func hashEntry(h hash.Hash, e winnow.Entry) {
	h.Write(appendNumbers(appendTime(appendBytes([]byte{1}, e.Key), e.Expiry), uint64(len(e.Value))))
	h.Write(e.Value)
}
