package trial

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/bench/internal/corpus"
	"github.com/winnow/winnow/internal/workload"
)

// A Scenario is the data and the memory that a set of rows is measured with.
type Scenario struct {
	Keys      int    `json:"keys"`
	Shape     string `json:"shape"` // counter, random or url
	ValueSize int    `json:"value_size"`
	MemoryMiB int    `json:"memory_mib"`

	// A corpus and its size take the place of Keys, Shape and ValueSize.
	Corpus  string `json:"corpus,omitempty"`
	SizeMiB int    `json:"size_mib,omitempty"`

	// FreeMiB, if not 0, is all the memory that the caller leaves to the engine and the page cache.
	FreeMiB int `json:"free_mib,omitempty"`
}

// Standard returns the scenario of generated data for which the rows' own targets are set.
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

// Validate reports a scenario that some engine cannot run, or that would not measure what it says.
func (s Scenario) Validate() error {
	const minMemory, maxMemory = 16, 8 << 10 // Pebble's memtable must stay below 2 GiB everywhere
	if s.MemoryMiB < minMemory || s.MemoryMiB > maxMemory {
		return fmt.Errorf("%d MiB of memory: need %d to %d", s.MemoryMiB, minMemory, maxMemory)
	}
	if s.Corpus != "" {
		return s.validateCorpus()
	}
	return s.validateGenerated()
}

func (s Scenario) validateCorpus() error {
	switch {
	case s.SizeMiB < 1 || s.SizeMiB > corpus.MaxSize>>20:
		return fmt.Errorf("a corpus of %d MiB: need 1 to %d", s.SizeMiB, corpus.MaxSize>>20)
	case s.FreeMiB != 0:
		return errors.New("a corpus would compete with the store for the free memory: use generated keys")
	}
	_, err := corpus.Find(s.Corpus)
	return err
}

func (s Scenario) validateGenerated() error {
	const minValue, maxValue = 8, 256 << 10 // the least that can be checked; one Badger transaction
	if _, ok := shapes[s.Shape]; !ok {
		return fmt.Errorf("no key shape %q: use counter, random or url", s.Shape)
	}
	storedMiB := int(float64(s.Keys) * float64(s.ValueSize) * compressedShare / (1 << 20))
	switch {
	case s.Keys < 1:
		return fmt.Errorf("%d keys: need at least 1", s.Keys)
	case s.ValueSize < minValue || s.ValueSize > maxValue:
		return fmt.Errorf("values of %d bytes: need %d to %d", s.ValueSize, minValue, maxValue)
	case s.FreeMiB != 0 && s.FreeMiB < 2*s.MemoryMiB:
		return fmt.Errorf("%d MiB free: an engine with %d MiB needs at least twice that", s.FreeMiB, s.MemoryMiB)
	case s.FreeMiB > storedMiB:
		return fmt.Errorf("the values compress to %d MiB, which fit in %d MiB of free memory", storedMiB, s.FreeMiB)
	}
	return nil
}

func (s Scenario) String() string {
	if s.Corpus != "" {
		return fmt.Sprintf("%d MiB of %s, %d MiB", s.SizeMiB, s.kind().Title, s.MemoryMiB)
	}
	count := strconv.Itoa(s.Keys)
	if millions, ok := strings.CutSuffix(count, "000000"); ok {
		count = millions + " million"
	}
	text := fmt.Sprintf("%s %s keys, %d-byte values, %d MiB", count, shapes[s.Shape].title, s.ValueSize, s.MemoryMiB)
	if s.FreeMiB != 0 {
		text += fmt.Sprintf(", %d MiB free", s.FreeMiB)
	}
	return text
}

// kind returns the zero Kind for generated data.
func (s Scenario) kind() corpus.Kind {
	kind, _ := corpus.Find(s.Corpus)
	return kind
}

func (s Scenario) memory() int64 { return int64(s.MemoryMiB) << 20 }
