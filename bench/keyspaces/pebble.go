package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/winnow/winnow"
)

// pebbleCounters is a counterStore on Pebble. Like Winnow's default, it logs each write without a sync.
type pebbleCounters struct{ db *pebble.DB }

// silent drops Pebble's progress messages.
type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

// openPebble gives Pebble the memory of Winnow's default, and a memtable that no round fills.
func (b *bench) openPebble() (pebbleCounters, error) {
	db, err := pebble.Open(b.newDir(), &pebble.Options{
		CacheSize: 256 << 20, MemTableSize: 64 << 20, FormatMajorVersion: pebble.FormatNewest,
		Logger: silent{pebble.DefaultLogger},
		Merger: &pebble.Merger{Name: "sum", Merge: func(_, value []byte) (pebble.ValueMerger, error) {
			s := new(sum)
			return s, s.MergeNewer(value)
		}},
	})
	if err == nil {
		b.stores = append(b.stores, db)
	}
	return pebbleCounters{db}, err
}

func (p pebbleCounters) Merge(key, operand []byte, _ ...winnow.PutOption) error {
	return p.db.Merge(key, operand, pebble.NoSync)
}

func (p pebbleCounters) GetAppend(dst, key []byte) ([]byte, error) {
	value, pinned, err := p.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, winnow.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	dst = append(dst, value...)
	return dst, pinned.Close()
}

// sum is winnow.SumInt64 for Pebble.
type sum uint64

func (s *sum) MergeNewer(value []byte) error {
	if len(value) != 8 {
		return fmt.Errorf("an operand has %d bytes", len(value))
	}
	*s += sum(binary.BigEndian.Uint64(value))
	return nil
}

func (s *sum) MergeOlder(value []byte) error { return s.MergeNewer(value) }

func (s *sum) Finish(bool) ([]byte, io.Closer, error) {
	return binary.BigEndian.AppendUint64(nil, uint64(*s)), nil, nil
}
