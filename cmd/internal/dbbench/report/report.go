// Package report holds what a db-bench run measured, and writes it as text, as JSON, as input for
// benchstat and as an HTML page. It knows nothing of the store.
package report

import (
	"encoding/json"
	"io"
	"time"
)

// A Run is everything that one invocation measured. Its JSON form is the output of --json.
type Run struct {
	Setup       Setup    `json:"setup"`
	Results     []Result `json:"results"`
	Totals      Counters `json:"totals"`
	Tree        Tree     `json:"tree"`
	Interrupted bool     `json:"interrupted"`
	Error       string   `json:"error,omitempty"`
}

// Setup describes the machine, the store and the data.
type Setup struct {
	Version          string    `json:"version"`
	Go               string    `json:"go"`
	OS               string    `json:"os"`
	Arch             string    `json:"arch"`
	CPU              string    `json:"cpu"`
	CPUs             int       `json:"cpus"`
	Date             time.Time `json:"date"`
	Args             []string  `json:"args"`
	Dir              string    `json:"db"`
	Data             string    `json:"data,omitempty"` // a data set or workload, in words; it replaces the next three
	Entries          int64     `json:"entries,omitempty"`
	KeySize          int64     `json:"key_size,omitempty"`
	ValueSize        int64     `json:"value_size,omitempty"`
	CompressionRatio float64   `json:"compression_ratio"`
	Families         int64     `json:"column_families"`
	Operator         string    `json:"merge_operator,omitempty"`
	Compression      string    `json:"compression"`
	BloomBits        float64   `json:"bloom_bits"`
	DenseFilters     bool      `json:"use_ribbon_filter"`
	MemtableBytes    int64     `json:"memtable_bytes"`
	BudgetBytes      int64     `json:"memory_budget_bytes"`
	WriteRate        int64     `json:"write_rate_limit"`
	Seed             int64     `json:"seed"`
	Warnings         []string  `json:"warnings,omitempty"`
}

// A Result is one benchmark's figures.
type Result struct {
	Name         string    `json:"name"`
	Threads      int       `json:"threads"`
	Operations   int64     `json:"operations"`
	Seconds      float64   `json:"seconds"`
	MicrosPerOp  float64   `json:"micros_per_op"` // the threads' time together, over Operations
	OpsPerSec    float64   `json:"ops_per_sec"`
	MBPerSec     float64   `json:"mb_per_sec"` // of 2^20 bytes
	Lookups      int64     `json:"lookups"`
	Found        int64     `json:"found"`
	Checked      int64     `json:"values_checked"`
	Merges       int64     `json:"merges,omitempty"`
	Transactions int64     `json:"transactions,omitempty"`
	Aborts       int64     `json:"aborts,omitempty"` // transactions that lost a conflict
	Counters     Counters  `json:"counters"`         // what the store did meanwhile, background work included
	BitsPerKey   float64   `json:"bits_per_key"`     // of the filters when the benchmark ended
	Latencies    []Latency `json:"latencies,omitempty"`
	Timeline     []Sample  `json:"timeline,omitempty"`
	Maintenance  bool      `json:"maintenance,omitempty"` // a single call, such as a flush
	Partial      bool      `json:"partial,omitempty"`     // cut short by an interrupt
}

// PerOp divides a count by the number of operations.
func (r Result) PerOp(n int64) float64 { return ratio(n, r.Operations) }

// A Sample is the number of operations done by some time into a benchmark.
type Sample struct {
	Seconds    float64 `json:"seconds"`
	Operations int64   `json:"operations"`
}

// Counters are the store's running totals, or the difference between two readings of them.
type Counters struct {
	Probes            int64 `json:"filter_probes"`
	Skips             int64 `json:"filter_skips"`
	FalsePositives    int64 `json:"filter_false_positives"`
	BlocksRead        int64 `json:"blocks_read"`
	CacheHits         int64 `json:"cache_hits"`
	CacheMisses       int64 `json:"cache_misses"`
	Flushes           int64 `json:"flushes"`
	Compactions       int64 `json:"compactions"`
	UserBytesWritten  int64 `json:"user_bytes_written"`
	LogBytesWritten   int64 `json:"log_bytes_written"`
	TableBytesWritten int64 `json:"table_bytes_written"`
	StallMicros       int64 `json:"stall_micros"`
}

type namedCounter struct {
	name  string
	value *int64
}

func (c *Counters) named() []namedCounter {
	return []namedCounter{
		{"filter.probes", &c.Probes},
		{"filter.skips", &c.Skips},
		{"filter.false.positives", &c.FalsePositives},
		{"blocks.read", &c.BlocksRead},
		{"cache.hits", &c.CacheHits},
		{"cache.misses", &c.CacheMisses},
		{"flushes", &c.Flushes},
		{"compactions", &c.Compactions},
		{"user.bytes", &c.UserBytesWritten},
		{"log.bytes", &c.LogBytesWritten},
		{"table.bytes", &c.TableBytesWritten},
		{"stall.micros", &c.StallMicros},
	}
}

// Plus returns c + d.
func (c Counters) Plus(d Counters) Counters { return c.add(d, 1) }

// Minus returns c - d.
func (c Counters) Minus(d Counters) Counters { return c.add(d, -1) }

func (c Counters) add(d Counters, sign int64) Counters {
	sum := c.named()
	for i, term := range d.named() {
		*sum[i].value += sign * *term.value
	}
	return c
}

// WriteAmplification is the bytes written to logs and tables for each byte that the user wrote.
func (c Counters) WriteAmplification() float64 {
	return ratio(c.LogBytesWritten+c.TableBytesWritten, c.UserBytesWritten)
}

// Hits counts the probes of tables that did hold the key.
func (c Counters) Hits() int64 { return c.Probes - c.Skips - c.FalsePositives }

// A Tree is the shape of the store at one moment.
type Tree struct {
	DiskBytes      int64   `json:"disk_bytes"`
	MemtableBytes  int64   `json:"memtable_bytes"`
	CacheBytes     int64   `json:"cache_bytes"`
	CompactionDebt int64   `json:"compaction_debt_bytes"`
	FilterBytes    int64   `json:"filter_bytes"`
	BitsPerKey     float64 `json:"bits_per_key"`
	Levels         []Level `json:"levels"`
	Tables         []Table `json:"tables"`
}

// A Level sums up one level of the tree.
type Level struct {
	Level        int     `json:"level"`
	Tables       int     `json:"tables"`
	Bytes        int64   `json:"bytes"`
	Entries      int64   `json:"entries"`
	BitsPerKey   float64 `json:"bits_per_key"`
	ExpectedRate float64 `json:"expected_rate"`
}

// A Table is one file of the tree. It holds keys from Start up to, but not including, End.
type Table struct {
	File       string  `json:"file"`
	Keyspace   string  `json:"keyspace,omitempty"`
	Level      int     `json:"level"`
	Bytes      int64   `json:"bytes"`
	Entries    int64   `json:"entries"`
	BitsPerKey float64 `json:"bits_per_key"`
	Start      []byte  `json:"start"`
	End        []byte  `json:"end"` // nil: no bound
}

// WriteJSON writes the run as one JSON document.
func WriteJSON(w io.Writer, run *Run) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(run)
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
