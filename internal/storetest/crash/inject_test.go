package crash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// An injectCause is a way for a disk to fail, and the operations that it affects.
type injectCause struct {
	name  string
	errno syscall.Errno
	short bool
	kinds []faultfs.Kind // nil for all
}

var injectCauses = []injectCause{
	{"EIO", syscall.EIO, false, nil},
	{"ENOSPC", syscall.ENOSPC, false, []faultfs.Kind{
		faultfs.OpCreate, faultfs.OpMkdir, faultfs.OpLink, faultfs.OpRename, faultfs.OpWrite, faultfs.OpReserve,
		faultfs.OpTruncate, faultfs.OpSync, faultfs.OpSyncDir,
	}},
	{"short write", syscall.ENOSPC, true, []faultfs.Kind{faultfs.OpWrite}},
	{"failed sync", syscall.EIO, false, []faultfs.Kind{faultfs.OpSync, faultfs.OpSyncDir}},
	{"EMFILE", syscall.EMFILE, false, []faultfs.Kind{faultfs.OpCreate, faultfs.OpOpen, faultfs.OpLock, faultfs.OpList, faultfs.OpSyncDir}},
}

func (c injectCause) affects(kind faultfs.Kind) bool {
	return c.kinds == nil || slices.Contains(c.kinds, kind)
}

// An injection is one run of a workload with one fault.
type injection struct {
	*simulation
	injectCause
	from       *simulation // as it was before the last Open, so that a run need not start from nothing
	at         int         // the operation since then with which the fault begins
	persistent bool        // it lasts for some steps, instead of one operation

	ops          int
	began, ended bool
}

const (
	tallyFaults       = "faults injected"
	tallyFailedOps    = "operations failed"
	tallyUnhealthy    = "Health reported the fault"
	tallyFailedReads  = "reads returned the fault"
	tallyFailedPrefix = "failed: "
)

func (j *injection) String() string {
	return fmt.Sprintf("%s at operation %d after step %d (persistent: %v)", j.name, j.at, j.from.steps, j.persistent)
}

func (j *injection) before(op faultfs.Op) error {
	if j.began && op.Kind.Mutates() && j.dice.IntN(64) == 0 {
		j.crashAt(op)
	}
	if j.ops++; j.ops <= j.at || j.ended || !j.affects(op.Kind) {
		return nil
	}
	j.began, j.ended, j.consumer.mayMeetGap = true, !j.persistent, true
	if j.tally[tallyFailedOps]++; j.short {
		return faultfs.Short(j.errno)
	}
	return j.errno
}

func (j *injection) run() {
	j.hook = j.before
	var err error
	for !j.began {
		Must(j, err)
		err = j.step()
	}
	j.tally[tallyFaults]++
	j.afterStep(err)
	for range j.dice.IntN(5) {
		if !j.ended {
			j.afterStep(j.step())
		}
	}
	j.crashAt("the end of the fault")
	j.ended = true
	if j.db != nil && j.dice.IntN(2) == 0 {
		j.wantRecovery()
	}
	for range 3 {
		Must(j, j.step())
	}
	j.finish()
}

// afterStep checks a step that may have met the fault.
func (j *injection) afterStep(err error) {
	if j.wantCause(err); err != nil {
		j.tally[tallyFailedPrefix+j.action]++
	}
	if err != nil && j.copy != nil && (!j.persistent || !j.affects(faultfs.OpRemove) && !j.affects(faultfs.OpList)) {
		if names, err := j.disk.List(j.copy.dir); !errors.Is(err, fs.ErrNotExist) {
			j.Fatalf("the failed copy left its directory, with %v", names)
		}
	}
	if j.db == nil {
		return
	}
	if err := j.db.Health(); err != nil {
		j.wantCause(err)
		j.tally[tallyUnhealthy]++
	}
	entries, err := scanStore(j.db)
	if err != nil && !j.ended && j.affects(faultfs.OpOpen) {
		j.wantCause(err)
		j.tally[tallyFailedReads]++
		return
	}
	Must(j, err)
	WantEntries(j, entries, j.acknowledged())
}

func (j *injection) wantCause(err error) {
	if err != nil && (!errors.Is(err, j.errno) || errors.Is(err, winnow.ErrCorrupt)) {
		j.Fatalf("the error does not name the cause: %v", err)
	}
}

// wantRecovery insists that the store's own timers are enough to clear up after the fault.
func (j *injection) wantRecovery() {
	for range 2 { // work that was due already can fail over what the fault left, and be retried
		Tick(j.db)
		j.drain(j.db)
	}
	Must(j, j.db.Health())
	// The next change of the manifest replaces its temporary file, and the next flush removes the
	// spare log that a failed load gives up.
	leftovers := []string{manifest.TempName, "*.log", "*.log"}
	if j.tally[tallyFailedPrefix+"load"]+j.tally[tallyFailedPrefix+"load with ReplaceAll"]+j.tally[tallyFailedPrefix+"load of many rows"] > 0 {
		leftovers = append(leftovers, "*.log")
	}
	j.wantOnly(j.disk, FilesOf(j.db), leftovers...)
	j.ledger.doubtful = nil
	j.ledger.synced()
	entries, err := j.readOnly(j.disk.PowerLoss(j.dice.Uint64()))
	Must(j, err)
	j.judge(entries, powerLoss)
}

func (j *injection) finish() {
	if j.db == nil {
		Must(j, j.step())
	}
	j.crashAt("the end")
	j.wantRecovery()
	Must(j, j.db.Check(context.Background()))
	Must(j, j.db.Flush())
	files := FilesOf(j.db)
	Must(j, j.perform(simAction{name: "Close", do: (*simulation).close}))
	j.wantOnly(j.disk, files)
	j.wantNothingRevealed()
	if used := j.fsys.Stats(); used.Descriptors != 0 || used.Mappings != 0 {
		j.Fatalf("%d descriptors and %d mappings are left", used.Descriptors, used.Mappings)
	}
}

// injections returns every fault that can begin in the workload of seed.
func injections(t *testing.T, seed uint64) (all []injection) {
	s := newSimulation(seed, faultfs.Options{}).withFeatures()
	s.faulty = true
	var from *simulation
	at := 0
	s.hook = func(op faultfs.Op) error {
		for _, c := range injectCauses {
			if c.affects(op.Kind) {
				all = append(all, injection{injectCause: c, from: from, at: at}, injection{injectCause: c, from: from, at: at, persistent: true})
			}
		}
		at++
		return nil
	}
	for range deckSteps {
		if s.db == nil {
			from, at = s.fork(0), 0
		}
		Must(t, s.step())
	}
	s.abandon()
	return all
}

func TestInjectAtEveryOperation(t *testing.T) {
	SkipUnderRace(t)
	stride := scale(201, 53, 1) // odd, or it would meet only one of the two durations
	total := forSeeds(t, scale(2, 6, 14), func(t *testing.T, seed uint64) simTally {
		tally := simTally{}
		all := injections(t, seed)
		for i := int(seed); i < len(all); i += stride {
			j := &all[i]
			j.simulation = j.from.fork(uint64(i))
			if err := j.try(j.run); err != nil {
				t.Errorf("%v: %v", j, err)
			}
			tally.add(j.tally)
			j.simulation = nil
		}
		return tally
	})
	total.want(t, scale(20, 200, 100_000), tallyFaults)
	total.want(t, scale(100, 1000, 750_000), tallyCrashes)
	total.want(t, scale(0, 1, 1), tallyUnhealthy, tallyFailedReads, string(keptDoubtful))
	for _, a := range allActions() {
		if *longRun && !slices.Contains([]string{"background work", "passing time", "crash", "EraseHistory"}, a.name) {
			total.want(t, 1, tallyFailedPrefix+a.name)
		}
	}
}
