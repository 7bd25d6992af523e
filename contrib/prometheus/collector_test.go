package winnowprom

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/winnow/winnow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *winnow.DB {
	db, err := winnow.Open("", &winnow.Options{InMemory: true, MemoryBudget: 8 << 20})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// scrape returns each sample under its name, followed by its labels' values.
func scrape(t *testing.T, g prometheus.Gatherer) map[string]float64 {
	t.Helper()
	families, err := g.Gather()
	must(t, err)
	samples := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			samples[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return samples
}

func registryOf(c prometheus.Collector) *prometheus.Registry {
	r := prometheus.NewPedanticRegistry()
	r.MustRegister(c)
	return r
}

type failingStore struct{ stats winnow.Stats }

func (s failingStore) Stats() winnow.Stats { return s.stats }
func (failingStore) Health() error         { return errors.New("disk full") }

func TestEachFigureHasItsName(t *testing.T) {
	got := scrape(t, registryOf(collector{failingStore{winnow.Stats{
		DiskBytes: 1, MemtableBytes: 2, CacheBytes: 3, CompactionDebt: 4, OpenIterators: 5, OpenSnapshots: 6,
		Filter: winnow.FilterStats{Damaged: 7}, BlocksRead: 8, CacheMisses: 9, Flushes: 10, Compactions: 11,
		UserBytesWritten: 12, LogBytesWritten: 13, TableBytesWritten: 14, StallTime: 1500 * time.Millisecond, BackgroundErrors: 16,
		Format: 2, Conflicts: 28, Blobs: winnow.BlobStats{Files: 29, Bytes: 30, GarbageBytes: 31, BytesWritten: 32, Reads: 33},
		Feed:      winnow.FeedStats{Bytes: 40, Limit: 41, Consumers: 42, Lag: 43},
		Keyspaces: []winnow.KeyspaceStats{{}, {Name: "a", Runs: 35, Tables: 36, Bytes: 37, Entries: 38, Operands: 39}},
		Levels: []winnow.LevelStats{{Level: 3, Runs: 17, Tables: 18, Bytes: 19, Entries: 20, Filter: winnow.FilterStats{
			Keys: 21, Bytes: 22, Occupancy: 0.5, ExpectedRate: 0.01, Probes: 25, Skips: 26, FalsePositives: 27, PrefixBytes: 34,
		}}},
	}}}))
	want := map[string]float64{
		"winnow_healthy": 0, "winnow_disk_bytes": 1, "winnow_memtable_bytes": 2, "winnow_cache_bytes": 3,
		"winnow_compaction_debt_bytes": 4, "winnow_open_iterators": 5, "winnow_open_snapshots": 6,
		"winnow_damaged_filters": 7, "winnow_block_reads_total": 8, "winnow_cache_misses_total": 9,
		"winnow_flushes_total": 10, "winnow_compactions_total": 11, "winnow_user_written_bytes_total": 12,
		"winnow_log_written_bytes_total": 13, "winnow_table_written_bytes_total": 14,
		"winnow_write_stall_seconds_total": 1.5, "winnow_background_errors_total": 16,
		"winnow_level_runs 3": 17, "winnow_level_tables 3": 18, "winnow_level_bytes 3": 19, "winnow_level_entries 3": 20,
		"winnow_filter_keys 3": 21, "winnow_filter_bytes 3": 22, "winnow_filter_occupancy_ratio 3": 0.5,
		"winnow_filter_expected_false_positive_ratio 3": 0.01, "winnow_filter_probes_total 3": 25,
		"winnow_filter_skips_total 3": 26, "winnow_filter_false_positives_total 3": 27,
		"winnow_format": 2, "winnow_conflicts_total": 28, "winnow_blob_files": 29, "winnow_blob_bytes": 30,
		"winnow_blob_garbage_bytes": 31, "winnow_blob_written_bytes_total": 32, "winnow_blob_reads_total": 33,
		"winnow_filter_prefix_bytes 3": 34, "winnow_keyspaces": 1,
		"winnow_feed_history_bytes": 40, "winnow_feed_limit_bytes": 41, "winnow_feed_consumers": 42, "winnow_feed_lag_operations": 43,
		"winnow_keyspace_runs a": 35, "winnow_keyspace_tables a": 36, "winnow_keyspace_bytes a": 37,
		"winnow_keyspace_entries a": 38, "winnow_keyspace_operands a": 39,
		"winnow_keyspace_runs (default)": 0, "winnow_keyspace_tables (default)": 0, "winnow_keyspace_bytes (default)": 0,
		"winnow_keyspace_entries (default)": 0, "winnow_keyspace_operands (default)": 0,
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %v\nwant %v", got, want)
	}
}

func TestNamesFollowTheConventions(t *testing.T) {
	problems, err := testutil.CollectAndLint(NewCollector(open(t)))
	if err != nil || len(problems) > 0 {
		t.Fatal(problems, err)
	}
}

func TestTwoStoresAndOneCloses(t *testing.T) {
	used := open(t)
	idle := open(t)
	registry := prometheus.NewPedanticRegistry()
	for name, db := range map[string]*winnow.DB{"used": used, "idle": idle} {
		must(t, prometheus.WrapRegistererWith(prometheus.Labels{"store": name}, registry).Register(NewCollector(db)))
	}
	must(t, errors.Join(used.Put([]byte("k"), nil), used.Flush(), idle.Close()))
	got := scrape(t, registry)
	for name, want := range map[string]float64{
		"winnow_flushes_total used": 1, "winnow_flushes_total idle": 0, "winnow_healthy used": 1, "winnow_healthy idle": 0,
	} {
		if value, ok := got[name]; !ok || value != want {
			t.Errorf("%s is %v (present: %v), want %v", name, value, ok, want)
		}
	}
}

// Prometheus takes a counter that falls for a restart, and would report a burst.
func TestCountersOutliveTheirTables(t *testing.T) {
	db := open(t)
	registry := registryOf(NewCollector(db))
	for i := range 2000 {
		must(t, db.Put(fmt.Append(nil, 2*i), nil))
	}
	must(t, db.Flush())
	for i := range 4000 {
		_, err := db.Has(fmt.Append(nil, i))
		must(t, err)
	}
	before := scrape(t, registry)
	must(t, errors.Join(db.DeleteRange(winnow.Range{}), db.Compact(t.Context(), winnow.Range{})))
	after := scrape(t, registry)
	isCounter := regexp.MustCompile(`_total\b`)
	isSkips := regexp.MustCompile(`_skips_`)
	skips := 0.0
	for name, was := range before {
		if isCounter.MatchString(name) && after[name] < was {
			t.Errorf("%s fell from %v to %v", name, was, after[name])
		}
		if isSkips.MatchString(name) {
			skips += was
		}
	}
	if skips < 1000 {
		t.Fatalf("%v skips for 2000 absent keys", skips)
	}
}

func TestAlertsNameRealMetrics(t *testing.T) {
	rules, err := os.ReadFile("alerts.yml")
	must(t, err)
	c := NewCollector(open(t))
	names := regexp.MustCompile(`winnow_\w+`).FindAllString(string(rules), -1)
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range names {
		if testutil.CollectAndCount(c, name) == 0 {
			t.Errorf("there is no metric %s", name)
		}
	}
}

func TestAlertsFire(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		t.Skip("promtool is not installed")
	}
	if out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", "alerts_test.yml").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
