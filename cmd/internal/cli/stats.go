package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

// statsReport is the part of winnow.Stats that describes the files. The
// counters are left out: they would tell of this process, not the application.
type statsReport struct {
	Format         int           `json:"format"`
	Encrypted      bool          `json:"encrypted"`
	DiskBytes      int64         `json:"disk_bytes"`
	MemtableBytes  int64         `json:"memtable_bytes"`
	CompactionDebt int64         `json:"compaction_debt_bytes"`
	Blobs          blobReport    `json:"blobs"`
	Feed           feedReport    `json:"feed,omitzero"`
	Levels         []levelReport `json:"levels"`
	Filter         filterReport  `json:"filter"`
	// WastedReads sums the rates of the filters that an absent key meets.
	WastedReads float64          `json:"wasted_reads_per_miss"`
	Keyspaces   []keyspaceReport `json:"keyspaces"`
}

type blobReport struct {
	Files        int   `json:"files"`
	Bytes        int64 `json:"bytes"`
	GarbageBytes int64 `json:"garbage_bytes"`
}

type feedReport struct {
	Position     winnow.Position `json:"position"`
	Oldest       winnow.Position `json:"oldest"`
	HistoryBytes int64           `json:"history_bytes"`
	LimitBytes   int64           `json:"limit_bytes"`
}

type levelReport struct {
	Level   int          `json:"level"`
	Runs    int          `json:"runs"`
	Tables  int          `json:"tables"`
	Bytes   int64        `json:"bytes"`
	Entries int64        `json:"entries"`
	Filter  filterReport `json:"filter"`
}

type filterReport struct {
	Keys         int64   `json:"keys"`
	Bytes        int64   `json:"bytes"`
	BitsPerKey   float64 `json:"bits_per_key"`
	Occupancy    float64 `json:"occupancy"`
	ExpectedRate float64 `json:"expected_rate"`
	DenseBytes   int64   `json:"dense_bytes"`
	PrefixBytes  int64   `json:"prefix_bytes"`
}

func newFilterReport(f winnow.FilterStats) filterReport {
	return filterReport{f.Keys, f.Bytes, f.BitsPerKey, f.Occupancy, f.ExpectedRate, f.DenseBytes, f.PrefixBytes}
}

func (f filterReport) String() string {
	if f.Bytes == 0 {
		return "none"
	}
	s := fmt.Sprintf("%s of memory for %s, %.1f bits each", byteSize(f.Bytes), records.Count(f.Keys, "key"), f.BitsPerKey)
	if f.DenseBytes > 0 {
		s += fmt.Sprintf(" (%s dense)", byteSize(f.DenseBytes))
	}
	if f.PrefixBytes > 0 {
		s += fmt.Sprintf(", and %s for automatic prefixes", byteSize(f.PrefixBytes))
	}
	return s
}

func newStatsReport(s winnow.Stats, tables []winnow.TableInfo) statsReport {
	unfiltered := make(map[int]float64) // entries by level, in tables that every lookup must read
	for _, t := range tables {
		if t.BitsPerKey == 0 {
			unfiltered[t.Level] += float64(t.Entries)
		}
	}
	r := statsReport{Format: s.Format, Encrypted: s.Encrypted, DiskBytes: s.DiskBytes, MemtableBytes: s.MemtableBytes, CompactionDebt: s.CompactionDebt, Filter: newFilterReport(s.Filter)}
	r.Blobs = blobReport{s.Blobs.Files, s.Blobs.Bytes, s.Blobs.GarbageBytes}
	r.Feed = feedReport{s.Feed.Position, s.Feed.Oldest, s.Feed.Bytes, s.Feed.Limit}
	for _, l := range s.Levels {
		r.Levels = append(r.Levels, levelReport{l.Level, l.Runs, l.Tables, l.Bytes, l.Entries, newFilterReport(l.Filter)})
		share := unfiltered[l.Level] / float64(max(l.Entries, 1))
		r.WastedReads += float64(l.Runs) * (share + (1-share)*l.Filter.ExpectedRate)
	}
	for _, k := range s.Keyspaces {
		r.Keyspaces = append(r.Keyspaces, newKeyspaceReport(k))
	}
	return r
}

func (a *app) statsCommand() *cobra.Command {
	var f rangeFlags
	var keyspace keyspaceFlag
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show the levels, keyspaces and filters, or the size of a range",
		Long: `Show the levels, and what the filters cost and save. Entries include deletions
and old versions; "scan --count" counts the live keys. False-positive rates are
those that the filters' sizes predict.

With a range or --keyspace it says how much that holds instead.`,
		Example: `  winnow stats ./store
  winnow stats ./store --prefix session:
  winnow stats ./store --json | jq .filter.bits_per_key`,
	}
	keyspace.define(cmd, "only this keyspace; '' is the default one", parseName)
	f.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := f.keys()
		if err != nil {
			return err
		}
		return a.readingIn(keyspace, args[0], func(s space) error {
			if keyspace.given || f.given() {
				a.noteOthers(keyspace, s.db, "measures")
				return a.rangeStats(cmd.Context(), s, r, asJSON)
			}
			report := newStatsReport(s.db.Stats(), s.db.Tables())
			if asJSON {
				return printJSON(a.stdout, report)
			}
			a.printStats(report)
			if len(report.Keyspaces) > 1 || report.Keyspaces[0].Operator != "" {
				a.printKeyspaces(report.Keyspaces...)
			}
			return nil
		})
	}
	return cmd
}

func (a *app) printStats(r statsReport) {
	var tables int
	var tableBytes, largest int64
	for _, l := range r.Levels {
		tables += l.Tables
		tableBytes += l.Bytes
		largest = max(largest, l.Bytes)
	}
	var encrypted string
	if r.Encrypted {
		encrypted = ", encrypted"
	}
	a.stdout.printf("Format   %d%s\n", r.Format, encrypted)
	blobs := ""
	if b := r.Blobs; b.Files > 0 {
		blobs = fmt.Sprintf(" %s in %s (%s of it garbage),", byteSize(b.Bytes), records.Count(b.Files, "blob file"), byteSize(b.GarbageBytes))
	}
	a.stdout.printf("On disk  %s: %s in %s,%s %s in logs\n",
		byteSize(r.DiskBytes), byteSize(tableBytes), records.Count(tables, "table"), blobs, byteSize(r.DiskBytes-tableBytes-r.Blobs.Bytes))
	if f := r.Feed; f.LimitBytes > 0 || f.HistoryBytes > 0 {
		a.stdout.printf("History  %s of %s, from position %s to %s\n", byteSize(f.HistoryBytes), byteSize(f.LimitBytes), f.Oldest, f.Position)
	}
	if tables == 0 {
		return
	}
	a.stdout.printf("Filters  %s\n", r.Filter)
	a.stdout.printf("Misses   %s wasted reads for each lookup of an absent key\n\n", rounded(r.WastedReads))
	table := a.stdout.table()
	defer table.Flush()
	fmt.Fprintln(table, "Level\tTables\tEntries\tBits/key\tFalse pos.\tSize\t")
	for _, l := range r.Levels {
		bits, rate := "-", "-"
		if l.Filter.Bytes > 0 {
			bits = fmt.Sprintf("%.1f", l.Filter.BitsPerKey)
			rate = percent(l.Filter.ExpectedRate)
		}
		if l.Tables > 0 {
			fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\t%s\t %s\n", l.Level, l.Tables, l.Entries, bits, rate, byteSize(l.Bytes), bar(l.Bytes, largest))
		}
	}
}
