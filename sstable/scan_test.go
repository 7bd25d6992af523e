package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// A long scan loads blocks before it is asked to, and their damage must not reach one that ends earlier.
func TestAScanStopsBeforeADamagedBlockUntilItIsMovedOn(t *testing.T) {
	var entries []base.Entry
	for i := range 500 {
		entries = append(entries, base.Entry{Key: fmt.Appendf(nil, "key%04d", i), Seq: 1, Kind: base.KindPut, Expiry: base.Never, Value: fmt.Appendf(nil, "%090d<%04d>", 0, i)})
	}
	whole := write(t, WriterOptions{Compression: None}, entries)
	for damaged := 0; damaged < len(entries); damaged += 7 {
		data := bytes.Clone(whole)
		data[bytes.Index(data, entries[damaged].Value)] ^= 1

		var it Iterator
		it.InitScan(open(t, data, ReaderOptions{}), 1)
		given, stopped := 0, false
		for e := it.SeekGE(nil); e != nil; e = it.Next() {
			must(t, it.Err())
			if stopped = e.Seq == base.MaxSeq; stopped {
				if bytes.Compare(e.Key, entries[given].Key) > 0 {
					t.Fatalf("the bound %q is past %q", e.Key, entries[given].Key)
				}
			} else if given++; !same(e, &entries[given-1]) {
				t.Fatalf("got %q, want %q", e.Key, entries[given-1].Key)
			}
		}
		if !errors.Is(it.Err(), base.ErrCorrupt) || given > damaged || !stopped {
			t.Errorf("with entry %d damaged, a scan gave %d and then %v; after a placeholder: %t", damaged, given, it.Err(), stopped)
		}
		it.Release()
	}
}
