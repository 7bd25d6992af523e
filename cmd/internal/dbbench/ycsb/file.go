package ycsb

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/winnow/winnow/cmd/internal/textio"
)

const maxFileSize = 1 << 20

// Limits that the command line shares with workload files.
const (
	MaxCount   = 1 << 40
	MaxThreads = 1024
	MaxSeconds = 365 * 24 * 60 * 60
)

// harmless are properties that say nothing about a store that keeps a record as one value.
var harmless = []string{"workload", "readallfields", "writeallfields", "table", "dataintegrity"}

// Parse reads a workload file, a list of Java properties in any encoding that textio detects.
// Names and words may be in any letter case. It also returns the names that it ignored.
func Parse(r io.Reader) (w Workload, ignored []string, err error) {
	props, err := load(r)
	if err != nil {
		return w, nil, err
	}
	w = defaults()
	setters := w.setters()
	known := 0
	for _, spelled := range props.Keys() {
		name := strings.ToLower(strings.TrimSpace(spelled))
		set, ok := setters[name]
		if !ok {
			if name != "" && !slices.Contains(harmless, name) {
				ignored = append(ignored, spelled)
			}
			continue
		}
		known++
		value := strings.TrimSpace(props.GetString(spelled, ""))
		if err := set(strings.ToLower(value)); err != nil {
			return w, nil, fmt.Errorf("%s=%.40q: %w", name, value, err)
		}
	}
	if known == 0 {
		return w, nil, fmt.Errorf("it is not a YCSB workload: want lines such as recordcount=1000, with the names %s",
			strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
	}
	return w, ignored, w.validate()
}

func load(r io.Reader) (*properties.Properties, error) {
	text, err := io.ReadAll(io.LimitReader(textio.NewReader(r, textio.Encoding{}), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, errors.New("it is larger than 1 MiB, the limit for a workload file")
	}
	// The parser takes only a line feed as the line end after a backslash, and wants a final one.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)) + "\n"
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	return loader.LoadBytes([]byte(lines))
}

func (w *Workload) setters() map[string]func(string) error {
	return map[string]func(string) error{
		"recordcount":               whole(&w.Records, 0, MaxCount),
		"operationcount":            whole(&w.Operations, 0, MaxCount),
		"threadcount":               whole(&w.Threads, 1, MaxThreads),
		"target":                    whole(&w.Target, 0, MaxCount),
		"maxexecutiontime":          whole(&w.Seconds, 0, MaxSeconds),
		"readproportion":            fraction(&w.Mix[Read]),
		"updateproportion":          fraction(&w.Mix[Update]),
		"insertproportion":          fraction(&w.Mix[Insert]),
		"scanproportion":            fraction(&w.Mix[Scan]),
		"readmodifywriteproportion": fraction(&w.Mix[ReadModifyWrite]),
		"fieldcount":                whole(&w.FieldCount, 1, 1<<28),
		"fieldlength":               whole(&w.FieldLength, 0, 1<<28),
		"requestdistribution":       oneOf(&w.Requests, Uniform, Zipfian, Latest, Hotspot, Sequential, Exponential),
		"minscanlength":             whole(&w.MinScan, 1, MaxCount),
		"maxscanlength":             whole(&w.MaxScan, 1, MaxCount),
		"scanlengthdistribution":    oneOf(&w.ScanLengths, Uniform, Zipfian),
		"hotspotdatafraction":       fraction(&w.HotData),
		"hotspotopnfraction":        fraction(&w.HotOps),
		"exponential.frac":          between(&w.RecentData, 0, MaxCount),
		"exponential.percentile":    between(&w.RecentPercent, 0, 100),
		"insertorder": func(s string) error {
			w.Ordered = s == "ordered"
			return oneOf(new(string), "hashed", "ordered")(s)
		},
	}
}

func (w *Workload) validate() error {
	if w.Mix == [opCount]float64{} {
		return errors.New("every proportion is 0, so there is nothing to run")
	}
	if w.MinScan > w.MaxScan {
		return fmt.Errorf("minscanlength=%d is above maxscanlength=%d", w.MinScan, w.MaxScan)
	}
	return nil
}

func whole(dst *int64, low, high int64) func(string) error {
	return func(s string) (err error) {
		if *dst, err = strconv.ParseInt(s, 10, 64); err != nil || *dst < low || *dst > high {
			return fmt.Errorf("want a whole number from %d to %d, in digits only", low, high)
		}
		return nil
	}
}

func fraction(dst *float64) func(string) error {
	return func(s string) (err error) {
		if *dst, err = strconv.ParseFloat(s, 64); err == nil && *dst >= 0 && *dst <= 1 {
			return nil
		}
		return errors.New("want a number from 0 to 1, written like 0.95")
	}
}

func between(dst *float64, low, high int64) func(string) error {
	return func(s string) (err error) {
		if *dst, err = strconv.ParseFloat(s, 64); err == nil && *dst > float64(low) && *dst < float64(high) {
			return nil
		}
		return fmt.Errorf("want a number above %d and below %d", low, high)
	}
}

func oneOf[T ~string](dst *T, choices ...T) func(string) error {
	return func(s string) error {
		if *dst = T(s); !slices.Contains(choices, *dst) {
			return fmt.Errorf("want one of %v", choices)
		}
		return nil
	}
}
