package dbbench

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// RocksDB's names for the operators that db-bench has.
const (
	putOperator    = "put"
	addOperator    = "uint64add"
	appendOperator = "stringappend"
)

const counterSize = 8

// operatorNamed returns nil for a name that db-bench lacks.
func operatorNamed(name string) *winnow.MergeOperator {
	switch name {
	case putOperator:
		return &winnow.MergeOperator{Name: "db-bench.Put", Merge: func(dst, _, newer []byte) ([]byte, error) {
			return append(dst, newer...), nil
		}}
	case addOperator:
		return winnow.SumInt64()
	case appendOperator:
		return winnow.Concat()
	}
	return nil
}

// chooseOperator leaves in p.operator the store's operator, or "" if it is to have none.
func (p *plan) chooseOperator() error {
	var stored string
	if p.useExisting {
		stored = p.home.contents.Operator
	}
	if !p.lists("mergerandom") {
		p.operator = stored
		return nil
	}
	if stored != "" && !p.given["merge_operator"] {
		p.operator = stored
	}
	if p.operator == addOperator && !p.given["value_size"] {
		p.valueSize = counterSize
	}
	if p.mergeKeys < 0 {
		p.mergeKeys = p.num
	}
	switch {
	case operatorNamed(p.operator) == nil:
		return fmt.Errorf("--merge_operator=%q: want one of %s, %s, %s", p.operator, putOperator, addOperator, appendOperator)
	case stored != "" && stored != p.operator:
		return fmt.Errorf("%s has --merge_operator=%s, not %s", p.dir, stored, p.operator)
	case p.operator == addOperator && p.valueSize != counterSize:
		return fmt.Errorf("--merge_operator=%s needs --value_size=%d", addOperator, counterSize)
	case p.operator == appendOperator && p.valueSize == 0:
		return fmt.Errorf("--merge_operator=%s has nothing to append with --value_size=0", appendOperator)
	case p.mergeKeys == 0 || uint64(p.mergeKeys) > p.keys.Capacity():
		return fmt.Errorf("--merge_keys=%d is not from 1 to %d, for which --key_size=%d has room", p.mergeKeys, p.keys.Capacity(), p.keySize)
	}
	return nil
}

func mergeRandom(s *session) job {
	j := s.timed(job{threads: s.threads, count: s.orNum(max(s.reads, s.writes)), values: s.newValues(s.valueSize)})
	merge := (*thread).replace
	j.audit = s.auditReplaced
	if s.operator != putOperator {
		s.home.contents.Accumulated = true
		l := &ledger{session: s, reader: s.newThread(0, 0, j.values, nil), adds: s.operator == addOperator}
		merge, j.before, j.audit = l.merge, l.open, l.audit
	}
	j.start = func(t *thread) step {
		records := t.uniform(s.mergeKeys)
		t.call = mergeCall
		return func() error {
			t.ops++
			t.merges++
			t.setKey(records.Next())
			return merge(t)
		}
	}
	return j
}

// replace merges under the operator put, which leaves the values that a put would.
func (t *thread) replace() error {
	t.beginPut(t.values.Size())
	return t.endWrite(t.space.Merge(t.key, t.value))
}

// auditReplaced checks every value among the merged keys, and that each thread's last key is there.
func (s *session) auditReplaced(threads []*thread) error {
	for _, t := range threads {
		if t.merges == 0 {
			continue
		}
		if err := t.get(mustExist); err != nil {
			return err
		}
	}
	t := threads[0]
	t.beginRead()
	return s.eachMerged(t.verify)
}

// eachMerged visits the keys below --merge_keys.
func (s *session) eachMerged(visit func(key, value []byte) error) error {
	keys := winnow.Range{End: append(s.keys.Append(nil, uint64(s.mergeKeys-1)), 0)}
	for _, space := range s.store.spaces {
		err := s.each(space, keys, func(key, value []byte) error {
			if int64(len(key)) != s.keySize {
				return nil
			}
			return visit(key, value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A ledger checks merges that add or append, in constant memory. Each key's value amounts to a
// number, and the sum of those, each times its key's weight, must grow by just what the threads merged.
// So an operand that is lost, doubled or under another key shows.
type ledger struct {
	*session
	reader  *thread // spells the operands for the scans
	adds    bool
	opening uint64
}

// weight is odd, so that multiplying by it loses nothing modulo 2^64.
func weight(key []byte) uint64 { return xxhash.Sum64(key) | 1 }

func (l *ledger) merge(t *thread) error {
	amount := uint64(1)
	if l.adds {
		amount = t.rng.Uint64()
		t.value = binary.BigEndian.AppendUint64(t.value[:0], amount)
	} else {
		t.value = t.values.Append(t.value[:0], t.key)
	}
	t.added += amount * weight(t.key)
	t.written += int64(len(t.key) + len(t.value))
	return t.space.Merge(t.key, t.value)
}

// amount returns a counter's value or, for appends, how many of the key's operands the value ends in.
func (l *ledger) amount(key, value []byte) (n uint64, err error) {
	if l.adds {
		if len(value) != counterSize {
			return 0, fmt.Errorf("the key '%s' has a value of %d bytes, to which %s cannot add", report.Key(key), len(value), addOperator)
		}
		return binary.BigEndian.Uint64(value), nil
	}
	t := l.reader
	t.value = t.values.Append(t.value[:0], key)
	for ; bytes.HasSuffix(value, t.value); n++ {
		value = value[:len(value)-len(t.value)]
	}
	return n, nil
}

func (l *ledger) balance() (sum uint64, values int64, err error) {
	err = l.eachMerged(func(key, value []byte) error {
		n, err := l.amount(key, value)
		sum += n * weight(key)
		values++
		return err
	})
	return sum, values, err
}

func (l *ledger) open() (err error) {
	l.opening, _, err = l.balance()
	return err
}

func (l *ledger) audit(threads []*thread) error {
	want := l.opening
	for _, t := range threads {
		want += t.added
	}
	got, values, err := l.balance()
	threads[0].checked += values
	if err == nil && got != want {
		return errors.New("the values do not add up to the operands that were merged")
	}
	return err
}
