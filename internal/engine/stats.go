package engine

import (
	"time"

	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/manifest"
)

// Stats is the counters and the shape of the store at about one moment.
type Stats struct {
	Keyspaces *manifest.Keyspaces
	Filters   [manifest.Levels]metrics.FilterCounts
	Reads     metrics.ReadCounts

	MemtableBytes, CacheBytes, LogDiskBytes     int64
	Flushes, Compactions, Debt                  int64
	UserBytes, LogBytes, TableBytes, BlobBytes  int64
	Conflicts, BackgroundErrors, DamagedFilters int64
	Snapshots                                   int
	Stalled                                     time.Duration
}

// Stats returns the statistics. It does not wait for a stalled writer.
func (e *Engine) Stats() Stats {
	c, v := e.counters, e.Tree.Peek()
	s := Stats{
		Keyspaces: v.Keyspaces, Reads: c.Reads(),
		MemtableBytes: v.MemtableBytes(), CacheBytes: e.Tree.Tables.Cache.Bytes(),
		Flushes: c.Flushes.Load(), Compactions: c.Compactions.Load(),
		UserBytes: c.UserBytes.Load(), LogBytes: c.LogBytes.Load(), TableBytes: c.TableBytes.Load(), BlobBytes: c.BlobBytes.Load(),
		Conflicts: c.Conflicts.Load(), BackgroundErrors: c.BackgroundErrors.Load(), DamagedFilters: c.DamagedFilters.Load(),
		Snapshots: e.Tree.Snapshots(), Stalled: c.Stall.Total(),
	}
	for _, k := range v.Keyspaces.All {
		s.Debt += e.writer.Picker(k).Debt(k.Version)
	}
	for _, m := range v.Mems {
		if m.Log != nil {
			_, allocated := m.Log.Size()
			s.LogDiskBytes += allocated
		}
	}
	for level := range s.Filters {
		s.Filters[level] = c.Level(level)
	}
	return s
}
