package trial

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/workload"
)

// A Scenario is the data and the memory that a set of rows is measured with.
type Scenario struct {
	Keys      int    `json:"keys"`
	Shape     string `json:"shape"` // counter, random or url
	ValueSize int    `json:"value_size"`
	MemoryMiB int    `json:"memory_mib"`
}

// Standard returns the scenario for which the targets are set.
func Standard(keys int) Scenario {
	return Scenario{Keys: keys, Shape: "counter", ValueSize: 100, MemoryMiB: 384}
}

var shapes = map[string]struct {
	title string
	keys  workload.Keys
}{
	"counter": {"16-byte", workload.CounterKeys(16)},
	"random":  {"32-byte random", workload.RandomKeys()},
	"url":     {"URL-like", workload.URLKeys()},
}

// Validate reports a scenario that some engine cannot run.
func (s Scenario) Validate() error {
	const (
		minValue, maxValue   = 8, 256 << 10 // the least that can be checked; one Badger transaction
		minMemory, maxMemory = 16, 8 << 10  // Pebble's memtable must stay below 2 GiB everywhere
	)
	if _, ok := shapes[s.Shape]; !ok {
		return fmt.Errorf("no key shape %q: use counter, random or url", s.Shape)
	}
	switch {
	case s.Keys < 1:
		return fmt.Errorf("%d keys: need at least 1", s.Keys)
	case s.ValueSize < minValue || s.ValueSize > maxValue:
		return fmt.Errorf("values of %d bytes: need %d to %d", s.ValueSize, minValue, maxValue)
	case s.MemoryMiB < minMemory || s.MemoryMiB > maxMemory:
		return fmt.Errorf("%d MiB of memory: need %d to %d", s.MemoryMiB, minMemory, maxMemory)
	}
	return nil
}

func (s Scenario) String() string {
	count := strconv.Itoa(s.Keys)
	if millions, ok := strings.CutSuffix(count, "000000"); ok {
		count = millions + " million"
	}
	return fmt.Sprintf("%s %s keys, %d-byte values, %d MiB", count, shapes[s.Shape].title, s.ValueSize, s.MemoryMiB)
}

func (s Scenario) memory() int64 { return int64(s.MemoryMiB) << 20 }
