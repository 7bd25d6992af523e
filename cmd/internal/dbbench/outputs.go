package dbbench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// outputs are the files that a run writes. Those that it was not asked for are nil.
type outputs struct {
	html, cpu, mem, csv *os.File
	csvSeconds          int64 // the time that the rows of csv cover so far
}

// A flagFile is a file that a flag names.
type flagFile struct{ flag, path string }

// outputFiles lists the files in the order of the fields of outputs. A path may be empty.
func (c *config) outputFiles() []flagFile {
	csv := ""
	if c.csvInterval() > 0 {
		csv = c.reportFile
	}
	return []flagFile{{"html", c.htmlFile}, {"cpuprofile", c.cpuProfile}, {"memprofile", c.memProfile}, {"report_file", csv}}
}

// csvInterval returns the seconds between rows of the report file, or 0 for no file.
func (c *config) csvInterval() int64 {
	switch {
	case c.reportFile == "":
		return 0
	case c.given["report_file"] && !c.given["report_interval_seconds"]:
		return 1
	}
	return c.reportInterval
}

// checkOutputs refuses an output that has nowhere to go, or that would replace an input or another output.
func (c *config) checkOutputs() error {
	taken := []flagFile{{"dataset", c.dataset}, {"workload", c.workload}}
	for _, out := range c.outputFiles() {
		if out.path == "" {
			continue
		}
		if i := slices.IndexFunc(taken, func(f flagFile) bool { return samePath(f.path, out.path) }); i >= 0 {
			return fmt.Errorf("--%s and --%s both name %s", taken[i].flag, out.flag, out.path)
		}
		if info, err := os.Stat(out.path); err == nil && info.IsDir() {
			return fmt.Errorf("--%s: %s is a directory", out.flag, out.path)
		}
		if dir := filepath.Dir(out.path); !samePath(dir, c.dir) { // --db is made if it is missing
			if _, err := os.Stat(dir); err != nil {
				return fmt.Errorf("--%s: %w", out.flag, err)
			}
		}
		taken = append(taken, out)
	}
	return nil
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(infoA, infoB)
	}
	return a != "" && b != "" && filepath.Clean(a) == filepath.Clean(b)
}

// createOutputs opens the files at the start, so that a long run cannot end with nowhere to write.
func createOutputs(c *config) (_ *outputs, err error) {
	o := new(outputs)
	defer func() {
		if err != nil {
			err = errors.Join(err, o.close())
		}
	}()
	files := []**os.File{&o.html, &o.cpu, &o.mem, &o.csv}
	for i, out := range c.outputFiles() {
		if out.path == "" {
			continue
		}
		if *files[i], err = os.Create(out.path); err != nil {
			return nil, fmt.Errorf("--%s: %w", out.flag, err)
		}
	}
	if o.csv != nil {
		_, err = io.WriteString(o.csv, "secs_elapsed,interval_qps\n")
	}
	if o.cpu != nil && err == nil {
		err = pprof.StartCPUProfile(o.cpu)
	}
	return o, err
}

// addRow adds to the report file an interval in which some operations were done.
func (o *outputs) addRow(seconds, operations int64) error {
	o.csvSeconds += seconds
	_, err := fmt.Fprintf(o.csv, "%d,%d\n", o.csvSeconds, operations/seconds)
	return err
}

func (o *outputs) finish(run *report.Run) (err error) {
	o.stopProfile()
	if o.mem != nil {
		runtime.GC() // the profile shows the heap as of the last collection
		err = pprof.WriteHeapProfile(o.mem)
	}
	if o.html != nil {
		err = errors.Join(err, report.WriteHTML(o.html, run))
	}
	return err
}

func (o *outputs) stopProfile() {
	if o.cpu != nil {
		pprof.StopCPUProfile()
	}
}

func (o *outputs) close() (err error) {
	o.stopProfile()
	for _, f := range []*os.File{o.html, o.cpu, o.mem, o.csv} {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
