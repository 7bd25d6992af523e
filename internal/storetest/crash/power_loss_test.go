package crash

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

var longRun = flag.Bool("crash.long", false, "run the long crash simulation and error injection")

// scale picks an amount of work for -short, an ordinary run or -crash.long.
func scale(short, usual, long int) int {
	switch {
	case *longRun:
		return long
	case testing.Short():
		return short
	}
	return usual
}

// grandTotal sums what forSeeds has returned. Its callers are not parallel.
var grandTotal = simTally{}

// forSeeds runs a subtest for each seed, and returns their total. That is nil if one failed, or
// if -run picked out some.
func forSeeds(t *testing.T, seeds int, run func(t *testing.T, seed uint64) simTally) simTally {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // a small heap, and megabytes of garbage for each log
	var mu sync.Mutex
	total := simTally{}
	done := 0
	t.Run("seed", func(t *testing.T) {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				tally := run(t, seed)
				mu.Lock()
				defer mu.Unlock()
				total.add(tally)
				done++
			})
		}
	})
	if done < seeds || t.Failed() {
		return nil
	}
	grandTotal.add(total)
	for _, name := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%8d %s", total[name], name)
	}
	return total
}

func (total simTally) add(tally simTally) {
	for name, n := range tally {
		total[name] += n
	}
}

func (total simTally) want(t *testing.T, least int, names ...string) {
	t.Helper()
	for _, name := range names {
		if total != nil && total[name] < least {
			t.Errorf("%s: %d times, want at least %d", name, total[name], least)
		}
	}
}

// wantEveryFeature insists that each feature and action was drawn, and has had its effect.
func (total simTally) wantEveryFeature(t *testing.T) {
	t.Helper()
	for _, row := range featureRows {
		for _, f := range row {
			if f != "" {
				total.want(t, 1, "runs with "+string(f))
			}
		}
	}
	for _, a := range allActions() {
		total.want(t, 1, a.name)
	}
	total.want(t, 1, tallyDense, tallyPrefixes, tallyCrowdedOut, tallyFeedGaps, tallyResumed, tallySegments, tallySearched)
	if uses, err := CheckNonces(); total != nil && (uses == 0 || err != nil) {
		t.Errorf("%d nonces were used: %v", uses, err)
	}
}

// deckSteps is about one deck of actions, and the Opens among them.
const deckSteps = 66

func TestCrashAtEveryOperation(t *testing.T) {
	SkipUnderRace(t)
	total := forSeeds(t, scale(1, 6, 96), func(t *testing.T, seed uint64) simTally {
		s := newSimulation(seed, faultfs.Options{}).withFeatures()
		Must(t, s.try(func() { s.crashEverywhere(deckSteps) }))
		return s.tally
	})
	total.want(t, scale(500, 3000, 250_000), tallyCrashes)
	if !testing.Short() {
		total.wantEveryFeature(t)
	}
	total.want(t, 1, string(keptPrefix), string(keptDoubtful), tallyHalfCopy, tallyRollOver, tallyMapped)
	total.want(t, scale(0, 1, 1), tallyNested, tallyGap, tallyLink, tallyLongRecord, tallyCompaction, tallyCollected, tallyKeptLog)
}

func TestCrashSimulationReplays(t *testing.T) {
	trace := func(seed uint64) (ops []faultfs.Op) {
		s := newSimulation(seed, faultfs.Options{}).withFeatures()
		s.hook = func(op faultfs.Op) error {
			if op.Kind.Mutates() {
				op.Index = 0 // a stream of backups reads as often as it likes
				ops = append(ops, op)
			}
			return nil
		}
		for range 2 * deckSteps {
			Must(t, s.step())
		}
		s.abandon()
		return ops
	}
	for seed := range uint64(scale(2, 6, 6)) {
		first, second := append(trace(seed), faultfs.Op{}), append(trace(seed), faultfs.Op{})
		for i := range first {
			if first[i] != second[i] {
				t.Fatalf("two runs of seed %d differ after %v: one goes on with %v, and one with %v", seed, first[max(i-3, 0):i], first[i], second[i])
			}
		}
	}
}

// A disk that ignores a sync is, to the simulation, a store that leaves it out.
func TestCrashSimulationMissesNoSync(t *testing.T) {
	for name, flaw := range map[string]faultfs.Options{
		"log":              {IgnoreFileSync: "*.log"},
		"table":            {IgnoreFileSync: "*.sst"},
		"blob file":        {IgnoreFileSync: "*.blob"},
		"manifest":         {IgnoreFileSync: "MANIFEST*"},
		"directory":        {IgnoreDirSync: "store"},
		"parent directory": {IgnoreDirSync: "data"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(5); seed < 60; seed += 6 {
				s := newSimulation(seed, flaw)
				if err := s.try(func() { s.crashEverywhere(deckSteps) }); err != nil {
					t.Log(err)
					return
				}
			}
			t.Error("the simulation passes without this sync")
		})
	}
}

// TestCrashSimulationMissesNoCheck builds the store without one of recovery's checks.
func TestCrashSimulationMissesNoCheck(t *testing.T) {
	if !*longRun {
		t.Skip("it compiles the store again; use -crash.long")
	}
	for name, m := range map[string]struct{ file, check, without string }{
		"checksum": {"wal/reader.go", "sum != want", "sum != want && false"},
		"gap":      {"internal/engine/disk/replay.go", "case after == r.LastSeq:", "case true:"},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", "..", m.file))
			Must(t, err)
			source, err := os.ReadFile(path)
			if Must(t, err); strings.Count(string(source), m.check) != 1 {
				t.Fatalf("%s does not have %q once", m.file, m.check)
			}
			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			Must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.check, m.without, 1)), 0o600))
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutant}})
			Must(t, err)
			Must(t, os.WriteFile(overlay, replace, 0o600))
			out, err := exec.Command("go", "test", "-vet=off", "-failfast", "-overlay", overlay, "-run", "^TestCrashAtEveryOperation$", ".").CombinedOutput()
			if err == nil || !strings.Contains(string(out), "power loss at") {
				t.Fatalf("the simulation does not fail for want of this check: %v\n%s", err, out)
			}
		})
	}
}
