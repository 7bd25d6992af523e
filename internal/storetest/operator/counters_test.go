package operator

import (
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func countersOf(s winnow.Stats) []int64 {
	counters := []int64{
		s.BlocksRead, s.CacheHits, s.CacheMisses, s.Flushes, s.Compactions, s.UserBytesWritten, s.LogBytesWritten,
		s.TableBytesWritten, int64(s.StallTime), s.BackgroundErrors, s.Conflicts, s.Filter.Probes, s.Filter.Skips, s.Filter.FalsePositives,
	}
	for _, level := range s.Levels {
		counters = append(counters, level.Filter.Probes, level.Filter.Skips, level.Filter.FalsePositives)
	}
	return counters
}

func TestNoCounterFalls(t *testing.T) {
	db := MemStore(t, Tiny())
	stops := []func(){Churn(t, db), Meanwhile(t, func(i int) error {
		return errors.Join(db.Put(Key(i%500), make([]byte, 200)), ErrorOf(db.Has(Key(i*7%1000))), ErrorOf(ScanAll(db.Scan(winnow.Prefix(Key(i%500))))))
	})}
	var last []int64
	look := func() winnow.Stats {
		s := db.Stats()
		now := countersOf(s)
		for i := range last {
			if now[i] < last[i] {
				t.Fatalf("counter %d falls from %d to %d", i, last[i], now[i])
			}
		}
		last = slices.Clone(now)
		return s
	}
	for look().Flushes < int64(Sized(300, 50)) {
	}
	for _, stop := range stops {
		stop()
	}
	Must(t, db.Close())
	look()
}
