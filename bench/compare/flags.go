package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow/bench/internal/corpus"
	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/trial"
)

const usualRows = "usual"

// settings are the checked flags.
type settings struct {
	engines   []driver.Engine
	rows      []string // empty for each scenario's usual ones
	scenarios []trial.Scenario
	rounds    int
	duration  time.Duration
	dir       string
	profile   string

	load        []string
	latest      bool
	json, chart string
}

func parse(args []string, stderr io.Writer) (*settings, error) {
	s := &settings{}
	standard := trial.Standard(0)
	flags := flag.NewFlagSet("compare", flag.ContinueOnError)
	flags.SetOutput(stderr)
	engines := flags.String("engines", strings.Join(driver.Names(), ","), "`list` of engines")
	rows := flags.String("rows", usualRows, "`list` of rows, or patterns such as 'sync*'; the usual ones depend on the data:"+rowHelp())
	keys := flags.String("keys", "2M", "`list` of key counts; k and M are thousands and millions")
	shapes := flags.String("shapes", standard.Shape, "`list` of key shapes: counter (16 bytes), random (32 bytes), url")
	valueSize := flags.Int("value", standard.ValueSize, "`bytes` in a value")
	corpora := flags.String("corpus", "", "`list` of corpora, in place of generated keys and values:"+corpusHelp())
	sizes := flags.String("size", "", "`list` of MiB in a corpus (default half of -memory, and 1024 for large values)")
	free := flags.Int("free", 0, "leave the whole machine only this many `MiB` of memory, to measure a store that is larger")
	memory := flags.Int("memory", standard.MemoryMiB, "`MiB` for each engine, of which a memtable takes a sixth")
	load := flags.String("load", "", "`list` of JSON files whose results join this run's")
	flags.IntVar(&s.rounds, "rounds", 3, "`count` of rounds; 0 only shows what -load gives")
	flags.DurationVar(&s.duration, "duration", time.Second, "`time` for each read or mixed row; synced rows take half")
	flags.StringVar(&s.dir, "dir", os.TempDir(), "`directory` for the stores, on the disk to measure")
	flags.StringVar(&s.profile, "profile", "", "`file` for a CPU profile of one engine's one row")
	flags.BoolVar(&s.latest, "latest", false, "take each figure from the newest run that has it, instead of pooling all")
	flags.StringVar(&s.json, "json", "", "`file` to save all results in, after each engine")
	flags.StringVar(&s.chart, "chart", "", "`file` for a chart: .svg, .png or .pdf")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	s.load = split(*load)
	var err error
	if s.rows, err = selectRows(*rows); err != nil {
		return nil, err
	}
	if s.engines, err = findEngines(split(*engines)); err != nil {
		return nil, err
	}
	common := trial.Scenario{MemoryMiB: *memory, FreeMiB: *free}
	if *corpora == "" {
		common.ValueSize = *valueSize
		s.scenarios, err = generatedScenarios(common, split(*keys), split(*shapes))
		err = errors.Join(err, refuse(flags, "needs -corpus", "size"))
	} else {
		s.scenarios, err = corpusScenarios(common, split(*corpora), split(*sizes))
		err = errors.Join(err, refuse(flags, "does not go with -corpus", "keys", "shapes", "value"))
	}
	if err != nil {
		return nil, err
	}
	return s, s.validate()
}

// refuse reports those of the named flags that were given.
func refuse(flags *flag.FlagSet, reason string, names ...string) (err error) {
	flags.Visit(func(f *flag.Flag) {
		if slices.Contains(names, f.Name) {
			err = errors.Join(err, fmt.Errorf("-%s %s", f.Name, reason))
		}
	})
	return err
}

func (s *settings) validate() error {
	switch {
	case s.rounds < 0:
		return errors.New("-rounds is negative")
	case s.rounds == 0 && len(s.load) == 0:
		return errors.New("-rounds=0 needs -load")
	case s.duration < time.Millisecond:
		return errors.New("-duration is under 1ms")
	case len(s.engines) == 0 || len(s.scenarios) == 0:
		return errors.New("-engines, -keys, -shapes and -corpus each need an item")
	case s.profile != "" && len(s.engines)*len(s.rows)*len(s.scenarios)*s.rounds != 1:
		return errors.New("-profile needs one engine, row, key count and shape, and -rounds=1")
	}
	for _, scenario := range s.scenarios {
		if err := scenario.Validate(); err != nil {
			return err
		}
		if len(scenario.Rows(s.rows)) == 0 {
			return errors.New("those rows write keys of their own, and do not go with -corpus")
		}
	}
	if _, err := os.Stat(s.json); err == nil && !slices.Contains(s.load, s.json) {
		return fmt.Errorf("%s exists: remove it, or name it in -load too to add to it", s.json)
	}
	return nil
}

func rowHelp() string {
	var help strings.Builder
	for _, row := range trial.AllRows() {
		fmt.Fprintf(&help, "\n  %-17s %s", row.Name, row.Title)
	}
	return help.String() + "\n"
}

func corpusHelp() string {
	var help strings.Builder
	for _, kind := range corpus.Kinds() {
		fmt.Fprintf(&help, "\n  %-17s %s", kind.Name, kind.Title)
	}
	return help.String()
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func selectRows(list string) ([]string, error) {
	if list == usualRows {
		return nil, nil
	}
	patterns := split(list)
	if len(patterns) == 0 {
		return nil, errors.New("the rows of -rows need an item")
	}
	return trial.SelectRows(patterns)
}

func findEngines(names []string) ([]driver.Engine, error) {
	var engines []driver.Engine
	for _, name := range names {
		engine, err := driver.Find(name)
		if err != nil {
			return nil, err
		}
		engines = append(engines, engine)
	}
	return engines, nil
}

func generatedScenarios(common trial.Scenario, counts, shapes []string) ([]trial.Scenario, error) {
	var all []trial.Scenario
	for _, shape := range shapes {
		for _, count := range counts {
			keys, err := parseCount(count)
			if err != nil {
				return nil, err
			}
			common.Keys = keys
			common.Shape = shape
			all = append(all, common)
		}
	}
	return all, nil
}

func corpusScenarios(common trial.Scenario, names, sizes []string) ([]trial.Scenario, error) {
	var all []trial.Scenario
	for _, name := range names {
		kind, err := corpus.Find(name)
		if err != nil {
			return nil, err
		}
		common.Corpus = name
		for _, size := range sizes {
			if common.SizeMiB, err = strconv.Atoi(size); err != nil {
				return nil, fmt.Errorf("-size: %q is not a number of MiB", size)
			}
			all = append(all, common)
		}
		if len(sizes) == 0 {
			common.SizeMiB = common.MemoryMiB / 2 // fits the peers' caches
			if kind.LargeValues() {
				common.SizeMiB = 1024
			}
			all = append(all, common)
		}
	}
	return all, nil
}

func parseCount(text string) (int, error) {
	digits, unit := text, 1
	if rest, ok := strings.CutSuffix(text, "k"); ok {
		digits, unit = rest, 1000
	} else if rest, ok := strings.CutSuffix(text, "M"); ok {
		digits, unit = rest, 1_000_000
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || n > math.MaxInt32/unit {
		return 0, fmt.Errorf("-keys: %q is not a count from 1 to 2147M, such as 500k or 2M", text)
	}
	return n * unit, nil
}
