package engine

import (
	"time"

	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/manifest"
)

// Stats is the counters and the shape of the store at about one moment.
type Stats struct {
	Version *manifest.Version
	Filters [manifest.Levels]metrics.FilterCounts
	Reads   metrics.ReadCounts

	MemtableBytes, CacheBytes, LogDiskBytes     int64
	Flushes, Compactions, Debt                  int64
	UserBytes, LogBytes, TableBytes, BlobBytes  int64
	Conflicts, BackgroundErrors, DamagedFilters int64
	Snapshots                                   int
	Stalled                                     time.Duration
}

// Version returns the current version, for its shape alone.
func (e *Engine) Version() *manifest.Version { return e.Tree.Peek().Version }

// Stats returns the statistics. It does not wait for a stalled writer.
func (e *Engine) Stats() Stats {
	c, v := e.counters, e.Tree.Peek()
	s := Stats{
		Version: v.Version, Reads: c.Reads(),
		MemtableBytes: v.MemtableBytes(), CacheBytes: e.Tree.Tables.Cache.Bytes(),
		Flushes: c.Flushes.Load(), Compactions: c.Compactions.Load(), Debt: e.writer.Picker.Debt(v.Version),
		UserBytes: c.UserBytes.Load(), LogBytes: c.LogBytes.Load(), TableBytes: c.TableBytes.Load(), BlobBytes: c.BlobBytes.Load(),
		Conflicts: c.Conflicts.Load(), BackgroundErrors: c.BackgroundErrors.Load(), DamagedFilters: c.DamagedFilters.Load(),
		Snapshots: e.Tree.Snapshots(), Stalled: c.Stall.Total(),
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
