package ycsb

import (
	"math"
	"testing"
)

func TestClientsFollowTheMixAndReadOnlyWhatExists(t *testing.T) {
	const draws = 50_000
	for _, letter := range []byte("abcdef") {
		w, records := Core(letter), NewRecords(100)
		client := w.NewClient(records, 1)
		var got [opCount]float64
		for range draws {
			op, record := client.Next()
			got[op] += 1.0 / draws
			if op == Insert {
				records.Inserted(record)
			}
			if n := client.ScanLength(); record >= records.Readable() || n < 1 || n > 100 {
				t.Fatalf("%c: record %d of %d, scan of %d", letter, record, records.Readable(), n)
			}
		}
		for op, want := range w.Mix {
			if math.Abs(got[op]-want) > 0.1*want {
				t.Errorf("%c: operation %d has share %.3f, want %.3f", letter, op, got[op], want)
			}
		}
	}
}

func TestARecordIsReadableOnlyAfterAllEarlierInserts(t *testing.T) {
	records := NewRecords(10)
	for _, step := range []struct{ inserted, readable uint64 }{{12, 10}, {10, 11}, {11, 13}} {
		if records.Inserted(step.inserted); records.Readable() != step.readable {
			t.Errorf("after record %d, %d are readable, want %d", step.inserted, records.Readable(), step.readable)
		}
	}
}
