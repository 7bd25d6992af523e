package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"github.com/winnow/winnow"
)

var errWrongAnswer = errors.New("wrong answer")

// A series is records whose keys are a prefix and a number, and whose values are incompressible.
type series struct {
	prefix    string
	count     int
	valueSize int
}

// A reader is a store, a snapshot or a transaction.
type reader interface {
	Get(key []byte) ([]byte, error)
	NewIterator(winnow.Range, ...winnow.IterOption) *winnow.Iterator
}

func (s series) keyRange() winnow.Range { return winnow.Prefix([]byte(s.prefix)) }

func (s series) key(i int) []byte { return fmt.Appendf(nil, "%s%09d", s.prefix, i) }

func (s series) value(i int) []byte {
	rng := rand.NewPCG(uint64(i), uint64(crc32.ChecksumIEEE([]byte(s.prefix))))
	value := make([]byte, 0, s.valueSize+8)
	for len(value) < s.valueSize {
		value = binary.LittleEndian.AppendUint64(value, rng.Uint64())
	}
	return value[:s.valueSize]
}

// each gives every record to put, in the order of the keys.
func (s series) each(put func(key, value []byte, opts ...winnow.PutOption) error, opts ...winnow.PutOption) error {
	for i := range s.count {
		if err := put(s.key(i), s.value(i), opts...); err != nil {
			return err
		}
	}
	return nil
}

// putAll stores every series.
func putAll(db *winnow.DB, all ...series) error {
	for _, s := range all {
		if err := s.each(db.Put); err != nil {
			return err
		}
	}
	return nil
}

// putCompacted stores every series, in the last level.
func (t *trial) putCompacted(db *winnow.DB, all ...series) error {
	if err := putAll(db, all...); err != nil {
		return err
	}
	return db.Compact(t.ctx, winnow.Range{})
}

// getter returns an operation that gets record i and checks it.
func (s series) getter(r reader, i int) func() error {
	key, want := s.key(i), s.value(i)
	return func() error {
		value, err := r.Get(key)
		if err == nil && !bytes.Equal(value, want) {
			return fmt.Errorf("%w: record %d has another value", errWrongAnswer, i)
		}
		return err
	}
}

// scanner returns an operation that scans the series and checks that it is whole.
func (s series) scanner(r reader) func() error {
	keys := s.keyRange()
	want := make([]winnow.Entry, s.count)
	for i := range want {
		want[i] = winnow.Entry{Key: s.key(i), Value: s.value(i)}
	}
	return func() error {
		it := r.NewIterator(keys)
		rest := want
		for len(rest) > 0 && it.Next() && bytes.Equal(it.Key(), rest[0].Key) && bytes.Equal(it.Value(), rest[0].Value) {
			rest = rest[1:]
		}
		whole := len(rest) == 0 && !it.Next()
		if err := it.Close(); err != nil || whole {
			return err
		}
		return fmt.Errorf("%w: a scan of %q differs after %d records", errWrongAnswer, s.prefix, s.count-len(rest))
	}
}

// checkEmpty checks that no key of the series is left.
func (s series) checkEmpty(r reader) error {
	s.count = 0
	return s.scanner(r)()
}

// checkHead checks that record i is the first that is left of the series.
func (s series) checkHead(r reader, i int) error {
	it := r.NewIterator(s.keyRange())
	right := it.First() && bytes.Equal(it.Key(), s.key(i))
	if err := it.Close(); err != nil || right {
		return err
	}
	return fmt.Errorf("%w: record %d is not the head of %q", errWrongAnswer, i, s.prefix)
}

// checkSpread reads up to n records, evenly spread over the series.
func (s series) checkSpread(r reader, n int) error {
	for i := 0; i < s.count; i += max(1, s.count/n) {
		if err := s.getter(r, i)(); err != nil {
			return err
		}
	}
	return nil
}
