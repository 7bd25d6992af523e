// Package winnowprom exports a Winnow store's statistics to Prometheus. The file alerts.yml
// beside it has example alert rules.
package winnowprom

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/winnow/winnow"
)

// NewCollector returns a collector of [winnow.DB.Stats] and [winnow.DB.Health], whose metrics
// begin with winnow_. A scrape reads no file. To register several stores, give each a label
// with [prometheus.WrapRegistererWith].
//
// The default keyspace and the 100 largest others have series of their own, and the rest share one.
func NewCollector(db *winnow.DB) prometheus.Collector { return collector{db} }

// A source is the part of a store that the collector reads.
type source interface {
	Stats() winnow.Stats
	Health() error
}

type collector struct{ source }

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range storeMetrics(winnow.Stats{}, nil) {
		out <- m.desc()
	}
	for _, m := range levelMetrics(winnow.LevelStats{}) {
		out <- m.desc("level")
	}
	for _, m := range keyspaceMetrics(winnow.KeyspaceStats{}) {
		out <- m.desc("keyspace")
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	stats := c.Stats()
	for _, m := range storeMetrics(stats, c.Health()) {
		out <- prometheus.MustNewConstMetric(m.desc(), m.kind, m.value)
	}
	for _, level := range stats.Levels {
		for _, m := range levelMetrics(level) {
			out <- prometheus.MustNewConstMetric(m.desc("level"), m.kind, m.value, strconv.Itoa(level.Level))
		}
	}
	for label, keyspace := range byLabel(stats.Keyspaces) {
		for _, m := range keyspaceMetrics(keyspace) {
			out <- prometheus.MustNewConstMetric(m.desc("keyspace"), m.kind, m.value, label)
		}
	}
}

type metric struct {
	name, help string
	kind       prometheus.ValueType
	value      float64
}

func (m metric) desc(labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("winnow_"+m.name, m.help, labels, nil)
}

func gauge[N int | int64 | float64](name string, value N, help string) metric {
	return metric{name, help, prometheus.GaugeValue, float64(value)}
}

func counter[N int64 | float64](name string, value N, help string) metric {
	return metric{name, help, prometheus.CounterValue, float64(value)}
}

// storeMetrics leaves sums over the levels, and quotients, to the query.
func storeMetrics(s winnow.Stats, health error) []metric {
	healthy := 0
	if health == nil {
		healthy = 1
	}
	return []metric{
		gauge("healthy", healthy, "1 unless an error holds back writes or background work, or the store is closed."),
		gauge("disk_bytes", s.DiskBytes, "Size of the live tables, blob files and logs."),
		gauge("format", s.Format, "Format of the store's files."),
		gauge("keyspaces", max(len(s.Keyspaces)-1, 0), "Keyspaces besides the default one."),
		gauge("blob_files", s.Blobs.Files, "Files of large values."),
		gauge("blob_bytes", s.Blobs.Bytes, "Size of the blob files."),
		gauge("blob_garbage_bytes", s.Blobs.GarbageBytes, "Bytes of blob files that no table refers to."),
		gauge("memtable_bytes", s.MemtableBytes, "Memory in memtables."),
		gauge("cache_bytes", s.CacheBytes, "Memory in filters, indexes and data blocks. Stores that share a Memory each report its whole cache."),
		gauge("compaction_debt_bytes", s.CompactionDebt, "Estimate of what compactions have yet to rewrite."),
		gauge("open_iterators", s.OpenIterators, "Iterators that have not been closed."),
		gauge("open_snapshots", s.OpenSnapshots, "Snapshots and transactions that have not ended."),
		gauge("damaged_filters", s.Filter.Damaged, "Tables that were found to have a damaged filter."),
		gauge("feed_history_bytes", s.Feed.Bytes, "Size of the logs that are kept for the change feed."),
		gauge("feed_limit_bytes", s.Feed.Limit, "History that the store keeps while no consumer runs."),
		gauge("feed_consumers", s.Feed.Consumers, "Consumers of the feed, streams of backups, and snapshots that hold history."),
		gauge("feed_lag_operations", s.Feed.Lag, "How far the slowest of those is behind."),
		counter("block_reads_total", s.BlocksRead, "Data blocks that lookups and scans have read."),
		counter("cache_misses_total", s.CacheMisses, "Data blocks that took a read from the file."),
		counter("flushes_total", s.Flushes, "Flushes of memtables to tables."),
		counter("compactions_total", s.Compactions, "Compactions done."),
		counter("user_written_bytes_total", s.UserBytesWritten, "Size of the writes that the store has taken."),
		counter("log_written_bytes_total", s.LogBytesWritten, "Bytes written to logs."),
		counter("table_written_bytes_total", s.TableBytesWritten, "Bytes written to tables and blob files."),
		counter("blob_written_bytes_total", s.Blobs.BytesWritten, "Bytes written to blob files."),
		counter("blob_reads_total", s.Blobs.Reads, "Values that lookups and scans have read from blob files."),
		counter("write_stall_seconds_total", s.StallTime.Seconds(), "Time for which writes were held back for flushes and compactions."),
		counter("conflicts_total", s.Conflicts, "Commits of transactions that lost to another write."),
		counter("background_errors_total", s.BackgroundErrors, "Failed attempts at background work."),
	}
}

func levelMetrics(l winnow.LevelStats) []metric {
	f := l.Filter
	return []metric{
		gauge("level_runs", l.Runs, "Tables of the level that one lookup may have to ask."),
		gauge("level_tables", l.Tables, "Tables in the level."),
		gauge("level_bytes", l.Bytes, "Size of the level's tables."),
		gauge("level_entries", l.Entries, "Keys, deletions and old versions in the level."),
		gauge("filter_keys", f.Keys, "Keys and prefixes in the level's filters."),
		gauge("filter_bytes", f.Bytes, "Size of the level's filters."),
		gauge("filter_prefix_bytes", f.PrefixBytes, "Size of the level's filters of automatic prefixes."),
		gauge("filter_occupancy_ratio", f.Occupancy, "Share of the filters' bits that are set."),
		gauge("filter_expected_false_positive_ratio", f.ExpectedRate, "How often a filter should say maybe for an absent key."),
		counter("filter_probes_total", f.Probes, "Questions to a filter."),
		counter("filter_skips_total", f.Skips, "Answers of no, each of which saved reading a table."),
		counter("filter_false_positives_total", f.FalsePositives, "Answers of maybe, for a key that the table did not have."),
	}
}
