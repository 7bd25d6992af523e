package report

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// A Field is one line of the header.
type Field struct{ Name, Value string }

// Fields returns the header, under db_bench's names where it has them.
func (s Setup) Fields() []Field {
	fields := []Field{
		{"Winnow", fmt.Sprintf("version %s, %s %s/%s", s.Version, s.Go, s.OS, s.Arch)},
		{"Date", s.Date.Format(time.ANSIC)},
		{"CPU", fmt.Sprintf("%d * %s", s.CPUs, s.CPU)},
	}
	filters := "none"
	if s.BloomBits > 0 {
		filters = fmt.Sprintf("%g bits per key", s.BloomBits)
		if s.DenseFilters {
			filters += ", dense in the last level"
		}
	}
	fields = append(append(fields, s.dataFields()...),
		Field{"Write rate", fmt.Sprintf("%d bytes/second", s.WriteRate)},
		Field{"Compression", s.Compression},
		Field{"Filters", filters},
		Field{"Memory", fmt.Sprintf("%s budget, %s memtable", Size(s.BudgetBytes), Size(s.MemtableBytes))},
		Field{"Seed", fmt.Sprint(s.Seed)})
	if s.Families > 1 {
		fields = append(fields, Field{"Keyspaces", fmt.Sprint(s.Families)})
	}
	if s.Operator != "" {
		fields = append(fields, Field{"Merge", s.Operator})
	}
	for _, warning := range s.Warnings {
		fields = append(fields, Field{"WARNING", warning})
	}
	return fields
}

func (s Setup) dataFields() []Field {
	if s.Data != "" {
		return []Field{{"Data", textio.Defuse(s.Data)}}
	}
	compressed := int64(math.Round(float64(s.ValueSize) * s.CompressionRatio))
	estimate := func(valueSize int64) string {
		return fmt.Sprintf("%.1f MB (estimated)", float64(s.KeySize+valueSize)*float64(s.Entries)/mebibyte)
	}
	return []Field{
		{"Keys", fmt.Sprintf("%d bytes each", s.KeySize)},
		{"Values", fmt.Sprintf("%d bytes each (%d bytes after compression)", s.ValueSize, compressed)},
		{"Entries", fmt.Sprint(s.Entries)},
		{"RawSize", estimate(s.ValueSize)},
		{"FileSize", estimate(compressed)},
	}
}

// Text returns the header that opens a run.
func (s Setup) Text() string {
	var b strings.Builder
	for _, f := range s.Fields() {
		fmt.Fprintf(&b, "%-11s %s\n", f.Name+":", f.Value)
	}
	fmt.Fprintf(&b, "%s\nDB path: [%s]\n", strings.Repeat("-", 48), textio.Defuse(s.Dir))
	return b.String()
}

// Text returns db_bench's result line and, indented so that scripts pass over them, Winnow's own.
func (r Result) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-12s : %11.3f micros/op %d ops/sec %.3f seconds %d operations;",
		r.Name, r.MicrosPerOp, int64(r.OpsPerSec), r.Seconds, r.Operations)
	if r.MBPerSec > 0 {
		fmt.Fprintf(&b, " %6.1f MB/s", r.MBPerSec)
	}
	if r.Lookups > 0 {
		fmt.Fprintf(&b, " (%d of %d found)", r.Found, r.Lookups)
	}
	if r.Merges > 0 {
		fmt.Fprintf(&b, " ( updates:%d)", r.Merges)
	}
	if r.Transactions > 0 {
		fmt.Fprintf(&b, " ( transactions:%d aborts:%d)", r.Transactions, r.Aborts)
	}
	b.WriteByte('\n')
	if r.Partial {
		b.WriteString("    interrupted: these figures cover the part that ran\n")
	}
	if !r.Maintenance {
		fmt.Fprintf(&b, "    filters: %s\n    work:    %s\n", r.filterText(), r.workText())
	}
	return b.String()
}

func (r Result) filterText() string {
	c := r.Counters
	switch {
	case c.Probes > 0:
		return fmt.Sprintf("%s probes, %s tables skipped (%s), %s false positives (wasted reads), %.1f bits per key",
			Count(c.Probes), Count(c.Skips), percent(c.Skips, c.Probes), Count(c.FalsePositives), r.BitsPerKey)
	case r.Lookups > 0 && r.BitsPerKey == 0:
		return "0 probes, as no table has a filter"
	}
	return "0 probes"
}

func (r Result) workText() string {
	c := r.Counters
	parts := []string{fmt.Sprintf("%.3f blocks read per op", r.PerOp(c.BlocksRead))}
	if c.BlocksRead > 0 {
		parts[0] += fmt.Sprintf(" (%s from memory)", percent(c.CacheHits, c.BlocksRead))
	}
	if c.UserBytesWritten > 0 {
		parts = append(parts, fmt.Sprintf("write amplification %.2f", c.WriteAmplification()))
	}
	if c.StallMicros > 0 {
		parts = append(parts, "stalled "+duration(float64(c.StallMicros)))
	}
	if r.Checked > 0 {
		parts = append(parts, Count(r.Checked)+" values checked")
	}
	return strings.Join(parts, ", ")
}

// Text returns the histogram as db_bench prints it.
func (l Latency) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Microseconds per %s:\n", l.Operation)
	if l.Corrected {
		b.WriteString("(from when each call was due, which corrects for coordinated omission)\n")
	}
	fmt.Fprintf(&b, "Count: %d Average: %.4f  StdDev: %.2f\n", l.Count, l.Mean, l.StdDev)
	fmt.Fprintf(&b, "Min: %d  Median: %.4f  Max: %d\n", int64(l.Min), l.P50, int64(math.Ceil(l.Max)))
	fmt.Fprintf(&b, "Percentiles: P50: %.2f P75: %.2f P99: %.2f P99.9: %.2f P99.99: %.2f\n",
		l.P50, l.P75, l.P99, l.P999, l.P9999)
	b.WriteString(strings.Repeat("-", 54) + "\n")
	var sum int64
	for _, k := range l.buckets {
		sum += k.count
		share := ratio(k.count, l.Count)
		line := fmt.Sprintf("( %7.10g, %7.10g ] %8d %7.3f%% %7.3f%% %s", micros(k.from), micros(k.to),
			k.count, 100*share, 100*ratio(sum, l.Count), strings.Repeat("#", int(20*share+0.5)))
		b.WriteString(strings.TrimSpace(line) + "\n")
	}
	return b.String() + "\n"
}

// Text returns the counters in the form of db_bench's --statistics.
func (c Counters) Text() string {
	var b strings.Builder
	b.WriteString("STATISTICS:\n")
	for _, counter := range c.named() {
		fmt.Fprintf(&b, "winnow.%s COUNT : %d\n", counter.name, *counter.value)
	}
	return b.String()
}

// LevelText returns the output of levelstats.
func (t Tree) LevelText() string {
	var b strings.Builder
	b.WriteString("\nLevel Files Size(MB)\n--------------------\n")
	for _, l := range t.Levels {
		fmt.Fprintf(&b, "%3d %8d %8.0f\n", l.Level, l.Tables, float64(l.Bytes)/mebibyte)
	}
	return b.String() + "\n"
}

// MemoryText returns the output of memstats.
func (t Tree) MemoryText() string {
	return fmt.Sprintf("Memory:     %s in memtables, %s of cache\n", Size(t.MemtableBytes), Size(t.CacheBytes))
}

// TableText returns the output of sstables.
func (t Tree) TableText() string {
	var b strings.Builder
	for _, l := range t.Levels {
		fmt.Fprintf(&b, "--- level %d ---\n", l.Level)
		for _, table := range t.Tables {
			if table.Level == l.Level {
				fmt.Fprintf(&b, " %s: %s, %s entries, %.1f bits per key ['%s' .. '%s')", table.File,
					Size(table.Bytes), Count(table.Entries), table.BitsPerKey, Key(table.Start), Key(table.End))
				if table.Keyspace != "" {
					b.WriteString(" in " + table.Keyspace)
				}
				b.WriteByte('\n')
			}
		}
	}
	return b.String()
}

// StatsText returns the output of stats: the tree, and the store's totals so far.
func (t Tree) StatsText(c Counters) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\nLevel\tFiles\tSize\tEntries\tBits/key\tExpected false positives\t\n")
	for _, l := range t.Levels {
		if l.Tables > 0 {
			fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%.1f\t%.3f%%\t\n",
				l.Level, l.Tables, Size(l.Bytes), Count(l.Entries), l.BitsPerKey, 100*l.ExpectedRate)
		}
	}
	_ = table.Flush() // a Builder cannot fail
	fmt.Fprintf(&b, "Space:      %s on disk, %s in memtables, %s of cache, %s of filters\n",
		Size(t.DiskBytes), Size(t.MemtableBytes), Size(t.CacheBytes), Size(t.FilterBytes))
	fmt.Fprintf(&b, "Filters:    %s probes, %s tables skipped, %s false positives\n",
		Count(c.Probes), Count(c.Skips), Count(c.FalsePositives))
	fmt.Fprintf(&b, "Reads:      %s blocks, %s cache hits, %s cache misses\n",
		Count(c.BlocksRead), Count(c.CacheHits), Count(c.CacheMisses))
	fmt.Fprintf(&b, "Writes:     %s by the user, %s to logs, %s to tables, write amplification %.2f\n",
		Size(c.UserBytesWritten), Size(c.LogBytesWritten), Size(c.TableBytesWritten), c.WriteAmplification())
	fmt.Fprintf(&b, "Background: %d flushes, %d compactions, %s of debt, writers stalled %s\n\n",
		c.Flushes, c.Compactions, Size(t.CompactionDebt), duration(float64(c.StallMicros)))
	return b.String()
}
