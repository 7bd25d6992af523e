package dbbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/dataset"
	"github.com/winnow/winnow/cmd/internal/dbbench/ycsb"
	"github.com/winnow/winnow/cmd/internal/textio"
	"github.com/winnow/winnow/internal/workload"
)

// A plan is a command line that has been checked, with its input files read.
// Making one changes nothing on disk.
type plan struct {
	*config
	list     []entry
	home     *home
	keys     workload.Keys
	ycsb     ycsb.Workload // --workload, or the records that the stock workloads share
	data     *dataset.Set  // nil without --dataset
	warnings []string
}

func newPlan(ctx context.Context, cfg *config) (*plan, error) {
	p := &plan{config: cfg, keys: workload.CounterKeys(int(cfg.keySize))}
	if note := cfg.rocksDB.note(); note != "" {
		p.warnings = append(p.warnings, note)
	}
	for _, step := range []func() error{p.checkFlags, p.chooseBenchmarks, p.readWorkload, p.inspectHome, p.chooseFamilies, p.chooseOperator, p.checkOutputs} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.fillInDefaults()
	if err := checkOptions(p.config); err != nil {
		return nil, err
	}
	return p, p.readDataset(ctx)
}

func (p *plan) checkFlags() error {
	const batchOverhead = 16 // an entry's share of a batch, beyond its key and value
	switch {
	case p.json && p.benchstat:
		return errors.New("--json and --benchstat both want standard output: choose one")
	case p.given["dataset"] && p.dataset == "", p.given["workload"] && p.workload == "":
		return errors.New("--dataset and --workload need a path, and it is empty")
	case p.dataset != "" && p.workload != "":
		return errors.New("--dataset and --workload cannot be used together")
	case p.useExisting && p.dir == "":
		return errors.New("--use_existing_db needs --db=DIR")
	case p.cold && !canEvict:
		return errors.New("--cold works only on Linux")
	case uint64(p.num) > p.keys.Capacity():
		return fmt.Errorf("--key_size=%d has room for %d keys, fewer than --num=%d", p.keySize, p.keys.Capacity(), p.num)
	case p.batchSize*(p.keySize+p.valueSize+batchOverhead) > winnow.MaxBatchSize:
		return fmt.Errorf("--batch_size=%d makes a batch larger than 1 GiB, the store's limit", p.batchSize)
	case p.lists("fillbatch") && fillBatchSize*(p.keySize+p.valueSize+batchOverhead) > winnow.MaxBatchSize:
		return fmt.Errorf("with --value_size=%d, fillbatch makes a batch larger than 1 GiB, the store's limit", p.valueSize)
	}
	return nil
}

// lists reports whether a benchmark, named in lower case, is to run.
func (p *plan) lists(name string) bool {
	return slices.ContainsFunc(p.items(), func(item string) bool { return bareName(item) == name })
}

// items returns the list of benchmarks to run, in lower case.
func (p *plan) items() []string {
	list := p.benchmarks
	switch {
	case p.given["benchmarks"]:
	case p.dataset != "":
		list = datasetBenchmarks
	case p.workload != "":
		list = workloadBenchmarks
	}
	return strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
}

func (p *plan) chooseBenchmarks() error {
	valid := slices.DeleteFunc(catalogue(), func(b benchmark) bool { return p.unsuited(b) != "" })
	var choices []string
	for _, b := range valid {
		choices = append(choices, b.name)
	}
	refuse := func(cause string) error { return fmt.Errorf("%s; choose from %s", cause, strings.Join(choices, ", ")) }
	for _, item := range p.items() {
		name := bareName(item)
		b, ok := lookUp(name)
		if !ok {
			return refuse(fmt.Sprintf("unknown benchmark %q", name))
		}
		if cause := p.unsuited(b); cause != "" {
			return refuse(b.name + " " + cause)
		}
		e, err := newEntry(b, item)
		if err != nil {
			return err
		}
		p.list = append(p.list, e)
	}
	if len(p.list) == 0 {
		return refuse("--benchmarks is empty")
	}
	if p.workload != "" && !p.lists("ycsb") && !p.lists("ycsbload") {
		return errors.New("--workload runs as the benchmark ycsb, which --benchmarks does not list")
	}
	return nil
}

func lookUp(name string) (benchmark, bool) {
	for _, b := range catalogue() {
		if strings.EqualFold(b.name, name) {
			return b, true
		}
	}
	return benchmark{}, false
}

// unsuited says why a benchmark cannot run on this command line's input, or returns "".
func (p *plan) unsuited(b benchmark) string {
	switch {
	case p.dataset == "" && b.is(onDataset):
		return "needs --dataset=PATH"
	case p.dataset != "" && !b.is(onDataset|anyData):
		return "makes its own keys, so it cannot run on --dataset"
	case p.workload == "" && b.name == "ycsb":
		return "needs --workload=FILE"
	}
	return ""
}

// readWorkload merges the workload file, if any, with the flags. A flag that was given wins.
func (p *plan) readWorkload() error {
	p.ycsb = ycsb.Core('a')
	if p.workload != "" {
		f, err := os.Open(p.workload)
		if err != nil {
			return fmt.Errorf("--workload: %w", err)
		}
		defer f.Close()
		var ignored []string
		if p.ycsb, ignored, err = ycsb.Parse(f); err != nil {
			return fmt.Errorf("--workload=%s: %w", p.workload, err)
		}
		for _, name := range ignored {
			p.warnings = append(p.warnings, "the workload property "+textio.Escape(name)+" is ignored")
		}
	}
	w := &p.ycsb
	override := func(property *int64, flag string, value int64) {
		if p.given[flag] || *property == 0 {
			*property = value
		}
	}
	override(&w.Records, "num", p.num)
	override(&w.Threads, "threads", p.threads)
	override(&w.Seconds, "duration", p.seconds)
	if p.given["value_size"] {
		w.FieldCount, w.FieldLength = 1, p.valueSize
	}
	if w.RecordSize() > winnow.MaxValueSize {
		return fmt.Errorf("--workload=%s: fieldcount times fieldlength is above 256 MiB, the limit for a value", p.workload)
	}
	return nil
}

// inspectHome refuses a plan that would change a store that is not db-bench's own.
func (p *plan) inspectHome() (err error) {
	if p.home, err = inspect(p.dir, p.useExisting); err != nil {
		return err
	}
	if p.home.foreign {
		for _, b := range p.list {
			if b.is(changes | onYCSB) {
				return fmt.Errorf("%s writes, and db-bench only reads a store that it did not make, such as %s", b.name, p.dir)
			}
		}
	}
	stored := p.home.contents.CompressionRatio
	switch {
	case !p.useExisting:
	case p.home.foreign || p.home.contents.Dataset:
		if p.dataset == "" {
			p.warnings = append(p.warnings, "db-bench did not generate this store's values, so it does not check them")
		}
	case p.given["compression_ratio"] && p.compressionRatio != stored:
		return fmt.Errorf("%s was filled with --compression_ratio=%g, not %g", p.dir, stored, p.compressionRatio)
	}
	if p.useExisting && !p.home.foreign {
		p.compressionRatio = stored
	}
	return nil
}

// chooseFamilies follows the store, whose keys would not be found among another number of keyspaces.
func (p *plan) chooseFamilies() error {
	if !p.useExisting || p.home.foreign {
		return nil
	}
	stored := max(p.home.contents.Families, 1)
	if p.given["num_column_families"] && p.families != stored {
		return fmt.Errorf("%s was filled with --num_column_families=%d, not %d", p.dir, stored, p.families)
	}
	p.families = stored
	return p.rocksDB.refusal(stored)
}

// fillInDefaults replaces the values that stand for a default.
func (p *plan) fillInDefaults() {
	if p.seed == 0 {
		p.seed = time.Now().UnixMicro()
	}
	if p.bloomBits < 0 {
		p.bloomBits = 10
	}
	if p.cacheSize < 0 {
		p.cacheSize = 64 << 20
	}
}

func (p *plan) readDataset(ctx context.Context) (err error) {
	if p.dataset == "" {
		return nil
	}
	values := workload.NewValues(int(p.valueSize), p.compressionRatio)
	if p.data, err = dataset.Load(ctx, p.dataset, dataset.Limits{Key: winnow.MaxKeySize, Value: winnow.MaxValueSize}, values); err != nil {
		return fmt.Errorf("--dataset=%s: %w", p.dataset, err)
	}
	return nil
}

// orNum returns a count of operations, where -1 stands for --num.
func (p *plan) orNum(count int64) int64 {
	if count < 0 {
		return p.num
	}
	return count
}
