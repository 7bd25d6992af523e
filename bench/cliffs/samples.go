package main

import (
	"fmt"
	"path"
	"slices"
)

// A sample is an operation and a bystander, which is something else that the store holds or does.
type sample struct {
	name    string
	about   string  // the sample; its control
	limit   float64 // the highest ratio that is no cliff
	measure func(*trial) ([]float64, error)
	costs   []cost // what measure returns
}

// A cost is a figure of which less is better.
type cost struct {
	title string
	unit  string
	floor float64 // anything less counts as this much, so that two trifles do not make a ratio
}

func (c cost) ratio(sample, control float64) float64 {
	return max(sample, c.floor) / max(control, c.floor)
}

func allSamples() []sample {
	const (
		limit       = 3
		budgetLimit = 1.25 // where the control is a budget, or what is charged to one
	)
	var (
		micros = func(title string) cost { return cost{title, "µs", 0.001} }
		millis = func(title string) cost { return cost{title, "ms", 1} }
		size   = func(title string) cost { return cost{title, "MiB", 0.1} }
		factor = func(title string) cost { return cost{title, "times", 1} }
	)
	return []sample{
		{"later-writes", "300,000 writes after a snapshot and a transaction begin; none", limit, laterWrites,
			[]cost{micros("A snapshot scans 10 keys"), micros("A transaction scans 10 keys")}},
		{"large-neighbour", "a value of 8 MiB outside a scan; a small one", limit, largeNeighbour,
			[]cost{micros("A scan of 10 small keys")}},
		{"snapshots", "5,000 range deletions with a snapshot after each; no snapshots", limit, snapshots,
			[]cost{micros("Get among range deletions, in the memtable"), millis("Flushing them"), micros("Get among range deletions, in a table")}},
		{"txn-queue", "one transaction pops 2,000 jobs; 50", limit, transactionQueue,
			[]cost{micros("A pop inside a transaction")}},
		{"purge", "500 pops a second for 10 s, around 100 MB that never change; without those", limit, purge,
			[]cost{size("Written to logs and tables for a queue")}},
		{"expired", "200 MB expire after a snapshot of one key; no snapshot", limit, expired,
			[]cost{size("On disk after expiry and Compact")}},
		{"tenant", "one tenant of 100 is deleted, and the store idles for 10 s; the only tenant", limit, deletedTenant,
			[]cost{size("Left on disk of a deleted tenant")}},
		{"long-keys", "200 MiB of keys that share 4 KiB, under 16 MiB; those 4 KiB in the values", budgetLimit, longKeys,
			[]cost{{"Heap of a store of long records", "MiB", mebibytes(longKeysBudget)}}},
		{"txn-memory", "a transaction with 64 MiB of puts; a batch", limit, transactionMemory,
			[]cost{size("Heap of uncommitted puts")}},
		{"range-deletions", "the heap of 100,000 range deletions; what Stats charges for them", budgetLimit, rangeDeletions,
			[]cost{size("Memory of range deletions")}},
		{"large-store", "a store of 1,000 times its budget of 1 MiB; 10 times", budgetLimit, largeStore,
			[]cost{{"Heap after reads all over a store", "MiB", mebibytes(largeStoreBudget)}}},
		{"slow-update", "a slow Update keeps losing to plain puts; only the puts", limit, slowUpdate,
			[]cost{micros("An Update of another key")}},
		{"txn-validation", "a transaction that scanned an empty prefix commits after 400,000 puts; no scan", limit, validation,
			[]cost{millis("The longest unrelated Put during a commit")}},
		{"counter-alone", "32 goroutines Update one counter, with Sync; 1 goroutine", 1, counterAgainstOne,
			[]cost{micros("A synced increment")}},
		{"counter-bbolt", "32 goroutines Update one counter, with Sync; bbolt's Batch", 1, counterAgainstBolt,
			[]cost{micros("A synced increment")}},
		{"estimate", "20,000 small keys and 20 values of 1 MiB; 20 small ones", limit, estimate,
			[]cost{factor("Estimate.Keys is off for the many keys"), factor("Estimate.Keys is off for the 20 keys")}},
	}
}

// selectSamples returns the samples that match any of the shell patterns.
func selectSamples(patterns []string) ([]sample, error) {
	matches := func(pattern string, s sample) bool {
		ok, _ := path.Match(pattern, s.name) // a malformed pattern matches nothing
		return ok
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(allSamples(), func(s sample) bool { return matches(pattern, s) }) {
			return nil, fmt.Errorf("no sample matches %q", pattern)
		}
	}
	return slices.DeleteFunc(allSamples(), func(s sample) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, s) })
	}), nil
}
