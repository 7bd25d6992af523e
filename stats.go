package winnow

import (
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/manifest"
)

// Stats describe a store, with all its keyspaces. Counters run from Open, and never fall.
type Stats struct {
	Format    int  // see [Options.Format]
	Encrypted bool // see [Options.EncryptionKey]

	DiskBytes     int64 // in live tables, blob files and logs
	MemtableBytes int64
	CacheBytes    int64 // filters, indexes and data blocks in memory; under a [Memory], those of all its stores

	Levels []LevelStats // one for each level, empty ones too
	Filter FilterStats  // of all levels together
	Blobs  BlobStats
	Feed   FeedStats
	// Keyspaces are in order of name, so the default one is first.
	Keyspaces []KeyspaceStats

	// BlocksRead counts the data blocks that lookups and scans have read. CacheHits of them
	// were in the store's cache or in mapped memory, and CacheMisses took a read from the file.
	BlocksRead, CacheHits, CacheMisses int64

	Flushes, Compactions int64
	// UserBytesWritten is the size of the writes. The other two are what those have cost. Blob
	// files count as tables.
	UserBytesWritten, LogBytesWritten, TableBytesWritten int64
	// WriteAmplification is the bytes written to logs, tables and blob files for each of the user's.
	WriteAmplification float64
	// CompactionDebt estimates the bytes that compactions have yet to rewrite.
	CompactionDebt int64
	// StallTime is how long writes have been held back for flushes and compactions, with a stall
	// that still lasts.
	StallTime time.Duration
	// BackgroundErrors counts failed attempts at background work. See [DB.Health].
	BackgroundErrors int64

	OpenIterators int
	OpenSnapshots int // open transactions included

	// Conflicts counts the commits of transactions that lost, each attempt of [DB.Update] included.
	Conflicts int64
}

// KeyspaceStats describe the tables of one keyspace. What is still in memtables is not among them.
type KeyspaceStats struct {
	Name     string
	Operator string // the name of its merge operator, if it has one
	Tables   int
	Runs     int   // how many of them a lookup may have to ask
	Bytes    int64 // with its blob files
	Entries  int64 // keys, deletions, operands and old versions
	Operands int64 // that no compaction has yet merged into a value
}

// BlobStats describe the blob files, in which a store of format 2 keeps its large values.
type BlobStats struct {
	Files int
	Bytes int64
	// GarbageBytes is the part of Bytes that no table refers to. A value that was overwritten or
	// deleted joins it when a compaction drops its reference.
	GarbageBytes int64
	BytesWritten int64 // the part of Stats.TableBytesWritten that went to them
	Reads        int64 // of values, by lookups and scans
}

// LevelStats describe one level of the tree.
type LevelStats struct {
	Level   int
	Runs    int // how many of its tables a lookup may have to ask, in the keyspace with the most
	Tables  int
	Bytes   int64
	Entries int64 // keys, deletions and old versions
	Filter  FilterStats
}

// FilterStats describe the filters of some tables, and what they have saved.
type FilterStats struct {
	Keys       int64 // with the prefixes under FilterOptions.Prefix
	Bytes      int64
	BitsPerKey float64
	Occupancy  float64 // the share of the bits that are set

	DenseBytes int64 // the part of Bytes that is in the filters of FilterOptions.Dense
	// PrefixBytes is the size of the filters of the prefixes that tables have chosen for
	// themselves. The figures above leave those out.
	PrefixBytes int64

	Probes         int64 // questions to a filter
	Skips          int64 // answers of no, each of which saved reading a table
	ScanSkips      int64 // those of Skips that were given to scans
	FalsePositives int64 // answers of maybe, for a key that the table then did not have

	// ExpectedRate is how often a filter should say maybe for an absent key, and
	// ObservedRate how often it has.
	ExpectedRate, ObservedRate float64
	// Damaged counts the tables that were found to have a damaged filter, and are read without
	// it. It is not kept by level.
	Damaged int64
}

// Stats returns the store's statistics. It reads no file.
func (db *DB) Stats() Stats {
	e := db.engine.Stats()
	s := Stats{
		Format:    db.engine.Tree.Format(),
		Encrypted: db.engine.Tree.Keys() != nil,
		DiskBytes: e.LogDiskBytes, MemtableBytes: e.MemtableBytes, CacheBytes: e.CacheBytes,
		BlocksRead: e.Reads.Hits + e.Reads.Misses, CacheHits: e.Reads.Hits, CacheMisses: e.Reads.Misses,
		Flushes: e.Flushes, Compactions: e.Compactions, CompactionDebt: e.Debt,
		UserBytesWritten: e.UserBytes, LogBytesWritten: e.LogBytes, TableBytesWritten: e.TableBytes,
		WriteAmplification: ratio(e.LogBytes+e.TableBytes, e.UserBytes),
		StallTime:          e.Stalled, BackgroundErrors: e.BackgroundErrors, Conflicts: e.Conflicts,
		OpenIterators: int(e.Reads.Iterators), OpenSnapshots: e.Snapshots,
	}
	blobs := e.Keyspaces.Blobs()
	s.Feed = db.feedStats()
	s.DiskBytes += s.Feed.Bytes
	s.Blobs = BlobStats{Files: len(blobs), BytesWritten: e.BlobBytes, Reads: e.Reads.Blobs}
	s.Blobs.Bytes, s.Blobs.GarbageBytes = blobs.Sizes()
	s.DiskBytes += s.Blobs.Bytes
	var all []*manifest.Run
	for level := range manifest.Levels {
		l, from := LevelStats{Level: level}, len(all)
		for _, k := range e.Keyspaces.All {
			runs := k.Version.Level(level)
			l.Runs, all = max(l.Runs, len(runs)), append(all, runs...)
		}
		for _, run := range all[from:] {
			l.Tables += len(run.Tables)
			l.Bytes += run.Bytes
			l.Entries += run.Entries
		}
		l.Filter = filterStats(all[from:], e.Filters[level])
		s.Levels = append(s.Levels, l)
		s.DiskBytes += l.Bytes
	}
	s.Filter = filterStats(all, e.Filters[:]...)
	s.Filter.Damaged = e.DamagedFilters
	for k := range e.Keyspaces.InOrderOfName() {
		s.Keyspaces = append(s.Keyspaces, keyspaceStats(k))
	}
	return s
}

func keyspaceStats(k *manifest.Keyspace) KeyspaceStats {
	s := KeyspaceStats{Name: k.Name, Operator: k.OperatorName(), Runs: len(k.Version.Runs)}
	s.Bytes, _ = k.Version.Blobs.Sizes()
	for _, t := range k.Version.Tables() {
		s.Tables++
		s.Bytes += t.Size
		s.Entries += t.Entries
		s.Operands += t.Operands
	}
	return s
}

func filterStats(runs []*manifest.Run, counts ...metrics.FilterCounts) (f FilterStats) {
	var setBits int64
	filtered := 0
	for _, run := range runs {
		f.Keys += run.FilterKeys
		f.Bytes += run.FilterBytes
		f.PrefixBytes += run.PrefixBytes
		for _, t := range run.Tables {
			setBits += t.FilterSetBits
			f.DenseBytes += t.FilterDense * t.FilterBytes
		}
		if run.FilterKeys > 0 { // an absent key meets each run once, whatever its size
			f.ExpectedRate += compaction.Rate(run.Tables)
			filtered++
		}
	}
	for _, c := range counts {
		f.ScanSkips += c.PrefixSkips
		f.Skips += c.Skips + c.PrefixSkips
		f.FalsePositives += c.FalsePositives
		f.Probes += c.Skips + c.PrefixSkips + c.Passes + c.FalsePositives
	}
	f.BitsPerKey = ratio(8*f.Bytes, f.Keys)
	f.Occupancy = ratio(setBits, 8*f.Bytes)
	f.ExpectedRate /= float64(max(filtered, 1))
	f.ObservedRate = ratio(f.FalsePositives, f.FalsePositives+f.Skips-f.ScanSkips)
	return f
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// TableInfo describes one table.
type TableInfo struct {
	File       string // its name in the store's directory
	Level      int
	Range      Range // holds all its keys
	Bytes      int64
	Entries    int64   // keys, deletions and old versions
	BitsPerKey float64 // 0 if it has no filter
	BlobBytes  int64   // of the values that it refers to, which Bytes leaves out
	Keyspace   string
}

// Tables lists the store's tables by keyspace, and then in the order in which a lookup would meet them.
func (db *DB) Tables() []TableInfo {
	var tables []TableInfo
	for k := range db.engine.Keyspaces().InOrderOfName() {
		for place, t := range k.Version.Tables() {
			tables = append(tables, TableInfo{
				File: manifest.Name(t.Number, manifest.TableExt), Level: place.Level, Range: Range(t.Bounds.Clone()), Keyspace: k.Name,
				Bytes: t.Size, Entries: t.Entries, BitsPerKey: ratio(8*t.FilterBytes, t.FilterKeys), BlobBytes: t.BlobBytes,
			})
		}
	}
	return tables
}
