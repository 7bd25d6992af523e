package dbbench

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// As in RocksDB, a key of randomtransaction is its set, from 0001, and then a record's number. Both
// they and the values are decimal.
const (
	mostSets      = 9999
	mostIncrement = 100
	rollBackOneIn = 20
)

func setPrefix(set int64) []byte { return fmt.Appendf(nil, "%04d", set+1) }

// isSetRecord reports whether a key and its value have the form that randomtransaction writes.
func isSetRecord(key, value []byte) bool {
	isDecimal := func(b []byte) bool { return len(b) > 0 && len(bytes.TrimLeft(b, "0123456789")) == 0 }
	return isDecimal(key) && isDecimal(value)
}

func parseTotal(key, value []byte) (uint64, error) {
	n, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("the key '%s' has a wrong value, of %d bytes", report.Key(key), len(value))
	}
	return n, nil
}

// randomTransaction adds one amount to a random key of each set, so all sets keep the same total.
func randomTransaction(s *session) job {
	s.home.contents.Transactions = true
	var opening []uint64 // an earlier run may have had other sets
	return s.timed(job{
		threads: s.threads, count: s.orNum(max(s.reads, s.writes)), values: s.newValues(s.valueSize),
		before: func() (err error) {
			opening, _, err = s.setTotals()
			return err
		},
		start: func(t *thread) step {
			t.call = transactionCall
			prefixes := make([][]byte, s.sets)
			for set := range s.sets {
				prefixes[set] = setPrefix(set)
			}
			return func() error {
				t.ops++
				t.transactions++
				return t.transact(prefixes, uint64(s.num))
			}
		},
		audit: func(threads []*thread) error { return s.auditSets(opening, threads) },
	})
}

// transact makes one attempt, as RocksDB's benchmark does: a conflict is an abort.
func (t *thread) transact(prefixes [][]byte, records uint64) error {
	txn := t.db.Begin()
	defer txn.Rollback() //nolint:errcheck // it always returns nil
	amount := 1 + t.rng.Below(mostIncrement)
	for _, prefix := range prefixes {
		t.key = strconv.AppendUint(append(t.key[:0], prefix...), t.rng.Below(records), 10)
		if err := t.increase(txn, amount); err != nil {
			return err
		}
	}
	if t.rng.Below(rollBackOneIn) == 0 {
		return nil
	}
	switch err := txn.Commit(); {
	case errors.Is(err, winnow.ErrConflict):
		t.aborts++
	case err != nil:
		return err
	default:
		t.added += amount
	}
	return nil
}

func (t *thread) increase(txn *winnow.Txn, amount uint64) error {
	var total uint64
	value, err := txn.GetAppend(t.value[:0], t.key)
	if err == nil {
		total, err = parseTotal(t.key, value)
	}
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	t.value = strconv.AppendUint(t.value[:0], total+amount, 10)
	t.written += int64(len(t.key) + len(t.value))
	return txn.Put(t.key, t.value)
}

// setTotals returns the total of each set, and the number of values.
func (s *session) setTotals() (totals []uint64, values int64, err error) {
	totals = make([]uint64, s.sets)
	for set := int64(0); set < s.sets && err == nil; set++ {
		err = s.each(s.store.spaces[0], winnow.Prefix(setPrefix(set)), func(key, value []byte) error {
			n, err := parseTotal(key, value)
			totals[set] += n
			values++
			return err
		})
	}
	return totals, values, err
}

// auditSets wants each set to have grown by just what was committed.
func (s *session) auditSets(opening []uint64, threads []*thread) error {
	var committed uint64
	for _, t := range threads {
		committed += t.added
	}
	totals, values, err := s.setTotals()
	if err != nil {
		return err
	}
	threads[0].checked += values
	for set, total := range totals {
		if want := opening[set] + committed; total != want {
			return fmt.Errorf("set %d adds up to %d, and the committed transactions to %d", set+1, total, want)
		}
	}
	return nil
}
