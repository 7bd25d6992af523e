package dbbench

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/ycsb"
	"github.com/winnow/winnow/cmd/internal/keyfile"
	"github.com/winnow/winnow/internal/workload"
)

// maxMemory bounds the flags that count bytes, so that their sums cannot overflow.
const maxMemory = 1 << 40

// config is the command line.
type config struct {
	args  []string
	given map[string]bool // the flags that were set, which win over a workload file

	benchmarks, dir, dataset, workload           string
	useExisting, cold, sync, reverse, dense      bool
	num, reads, writes, seconds, threads, seed   int64
	keySize, valueSize, batchSize, seekNexts     int64
	families, mergeKeys, sets                    int64
	operator                                     string
	readPercent, writeRate                       int64
	compressionRatio, missPercent, bloomBits     float64
	compression                                  string
	cacheSize, writeBufferSize                   int64
	histogram, statistics, json, benchstat       bool
	statsInterval, reportInterval                int64
	reportFile, htmlFile, cpuProfile, memProfile string
	help, version                                bool

	keyFile string
	key     []byte // of an encrypted store, or nil

	graph   workload.MixGraph
	rocksDB rocksDBFlags
}

// An option is a flag. Its default goes through the same parser as a value that the user gives.
type option struct {
	name, initial string
	value         flag.Value
	help          string
}

type optionGroup struct {
	title   string
	options []option
}

func (c *config) options() []optionGroup {
	return []optionGroup{
		{"What to run", []option{
			{"benchmarks", defaultBenchmarks, text(&c.benchmarks), "the benchmarks to run, in order; name[X3] runs one 3 times"},
			{"dataset", "", text(&c.dataset), "store and check a directory's files, or a text file's lines"},
			{"workload", "", text(&c.workload), "run a YCSB workload file"},
			{"db", "", text(&c.dir), "keep the store in this directory, not in a temporary one"},
			{"use_existing_db", "0", boolean(&c.useExisting), "keep what --db holds, and skip the fills"},
			{"cold", "0", boolean(&c.cold), "evict the store from the page cache before each read benchmark"},
		}},
		{"Load", []option{
			{"num", "1000000", whole(&c.num, 1, ycsb.MaxCount), "keys in the key space"},
			{"reads", "-1", whole(&c.reads, -1, ycsb.MaxCount), "reads by each thread; -1 is --num"},
			{"writes", "-1", whole(&c.writes, -1, ycsb.MaxCount), "writes by each thread; -1 is --num"},
			{"duration", "0", whole(&c.seconds, 0, ycsb.MaxSeconds), "seconds for each random benchmark, in place of a count"},
			{"threads", "1", whole(&c.threads, 1, ycsb.MaxThreads), "concurrent threads"},
			{"key_size", "16", size(&c.keySize, 1, winnow.MaxKeySize-1), "bytes in a key"},
			{"value_size", "100", size(&c.valueSize, 0, winnow.MaxValueSize), "bytes in a value"},
			{"compression_ratio", "0.5", number(&c.compressionRatio, 0, 1), "the share of its size that a value compresses to"},
			{"batch_size", "1", whole(&c.batchSize, 1, 1<<24), "keys in each write, and in each call of multireadrandom"},
			{"seek_nexts", "0", whole(&c.seekNexts, 0, ycsb.MaxCount), "entries read after each seek"},
			{"reverse_iterator", "0", boolean(&c.reverse), "read those entries backwards"},
			{"readwritepercent", "90", whole(&c.readPercent, 0, 100), "the share of reads in readrandomwriterandom"},
			{"miss_percent", "0", number(&c.missPercent, 0, 100), "the share of lookups and seeks that ask for an absent key"},
			{"merge_operator", putOperator, text(&c.operator), "put, uint64add or stringappend, for mergerandom"},
			{"merge_keys", "-1", whole(&c.mergeKeys, -1, ycsb.MaxCount), "keys that mergerandom chooses from; -1 is --num"},
			{"transaction_sets", "2", whole(&c.sets, 1, mostSets), "keys that each transaction changes"},
			{"benchmark_write_rate_limit", "0", size(&c.writeRate, 0, maxMemory), "bytes a second for all writers; 0 is no limit"},
			{"seed", "0", whole(&c.seed, math.MinInt64, math.MaxInt64), "the random seed; 0 takes the clock"},
		}},
		{"mixgraph", graphOptions(&c.graph)},
		{"Store", []option{
			{"num_column_families", "1", whole(&c.families, 1, winnow.MaxKeyspaces+1), "keyspaces to spread the keys over, with the default one"},
			{"bloom_bits", "10", number(&c.bloomBits, -1, 40), "filter bits per key, from 1 to 40; 0 turns the filters off"},
			{"use_ribbon_filter", "0", boolean(&c.dense), "give the last level dense filters"},
			{"compression_type", "s2", choice(&c.compression, "none", "s2", "snappy", "lz4", "zstd"), "none, s2 or zstd; snappy and lz4 mean s2"},
			{"write_buffer_size", "64M", size(&c.writeBufferSize, 64<<10, maxMemory), "bytes in a memtable"},
			{"cache_size", "64M", size(&c.cacheSize, -1, maxMemory), "the memory budget beyond three memtables"},
			{"key_file", "", text(&c.keyFile), "encrypt the store under the key in this file"},
			{"sync", "0", boolean(&c.sync), "make every write wait for the disk"},
		}},
		{"Output", []option{
			{"histogram", "0", boolean(&c.histogram), "time every call, and print the latencies"},
			{"statistics", "0", boolean(&c.statistics), "print the store's counters at the end"},
			{"stats_interval_seconds", "0", whole(&c.statsInterval, 0, ycsb.MaxSeconds), "print each thread's progress this often"},
			{"report_interval_seconds", "0", whole(&c.reportInterval, 0, ycsb.MaxSeconds), "add a row to --report_file this often"},
			{"report_file", "report.csv", text(&c.reportFile), "the CSV file of throughput over time"},
			{"json", "0", boolean(&c.json), "print JSON, and move the text to standard error"},
			{"benchstat", "0", boolean(&c.benchstat), "print Go's benchmark format, and move the text to standard error"},
			{"html", "", text(&c.htmlFile), "write a page of charts to this file"},
			{"cpuprofile", "", text(&c.cpuProfile), "write a CPU profile to this file"},
			{"memprofile", "", text(&c.memProfile), "write a heap profile to this file"},
			{"version", "0", boolean(&c.version), "print the version"},
		}},
	}
}

func parseFlags(args []string) (*config, error) {
	c := &config{args: args, given: map[string]bool{}}
	set := flag.NewFlagSet("db-bench", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, group := range c.options() {
		for _, o := range group.options {
			if err := o.value.Set(o.initial); err != nil {
				return nil, err
			}
			set.Var(o.value, o.name, o.help)
		}
	}
	c.rocksDB.define(set)
	err := set.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		c.help = true
		return c, nil
	case err != nil:
		// Package flag writes names with one dash, where db_bench's users write two.
		spelling := strings.NewReplacer("flag provided but not defined: -", "unknown flag --",
			" for flag -", " for --", " for -", " for --", "argument: -", "argument: --")
		return nil, fmt.Errorf("%s (--help lists the flags)", spelling.Replace(err.Error()))
	case set.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: flags are written --name=value", set.Arg(0))
	}
	set.Visit(func(f *flag.Flag) { c.given[f.Name] = true })
	if c.given["key_file"] { // not as it is parsed, since package flag quotes a value that fails
		if c.key, err = keyfile.Read("key_file", c.keyFile); err != nil {
			return nil, err
		}
	}
	return c, cmp.Or(c.rocksDB.refusal(c.families), c.completeGraph(set.Set))
}

func usage() string {
	var b strings.Builder
	b.WriteString(`Usage: db-bench [--name=value ...]

Measures Winnow. With no flags it fills a temporary store, reads it, and cleans up.

  db-bench --bloom_bits=0
  db-bench --benchmarks=fillseq,compact,readrandom --threads=4 --histogram=1
  db-bench --benchmarks=ycsba,ycsbe --num=100000 --html=report.html
  db-bench --dataset="$(go env GOROOT)/src"

Benchmarks:
`)
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, bench := range catalogue() {
		fmt.Fprintf(table, "  %s\t%s\n", bench.name, bench.help)
	}
	for _, group := range new(config).options() {
		fmt.Fprintf(table, "\n%s:\n", group.title)
		for _, o := range group.options {
			value, help := cmp.Or(o.initial, "PATH"), o.help
			if strings.Contains(value, ",") { // too long for its column
				value, help = "LIST", help+"; by default\n\t"+value
			}
			fmt.Fprintf(table, "  --%s=%s\t%s\n", o.name, value, help)
		}
	}
	_ = table.Flush() // a Builder cannot fail
	b.WriteString("\nThe values shown are the defaults. A size may end in K, M or G.\n" +
		"Flags that only tune RocksDB are ignored, with a note.\n")
	return b.String()
}
