//go:build linux

package soak

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

var duration = flag.Duration("soak", 0, "soak at full size for this long")

// shortWindows is the length of the run without -soak.
const shortWindows = 8

// A soak starts and kills one child after another.
type soak struct {
	orders
	t       *testing.T
	rng     *rand.Rand
	began   time.Time
	acked   [len(storeNames)]int
	saved   [len(storeNames)]int // the round that the bucket last gave
	samples []usage              // from when the stores have their full size
	counts  map[string]int
	spent   time.Duration // of processor time, by the children
}

func TestUsageStaysLevelAndNothingIsLostThroughKills(t *testing.T) {
	SkipIfShort(t)
	s := &soak{t: t, rng: rand.New(rand.NewPCG(1, 1)), began: time.Now(), counts: map[string]int{}}
	s.Dir, s.workload = t.TempDir(), workload{Window: 400, Budget: 4 << 20}
	// At this size, whether a backup or a compaction is running outweighs the stores.
	slack := usage{liveHeap: 32 << 20, anonymousMemory: 48 << 20, descriptors: 24, mappings: 24, goroutines: 8, storeBytes: 8 << 20, bucketBytes: 16 << 20}
	if *duration > 0 {
		s.workload = workload{Window: 20_000, Budget: 64 << 20, Rate: 400}
		slack = usage{descriptors: 8, mappings: 8, goroutines: 4}
	}
	for i := range storeNames {
		s.Rounds[i], s.acked[i], s.saved[i] = -1, -1, -1
	}
	s.killUntil(0.3)
	before := len(s.samples)
	s.live(func() bool { return s.progress() >= 0.7 && len(s.samples) >= before+6 }, time.Hour+*duration)
	longLife := s.samples[before:]
	s.killUntil(1)
	s.verifyCopies()
	// A kill can fall between the removal of a checkpoint and the renaming of the next, and leave none to check.
	for tries := 0; s.counts["checkpoints checked"] == 0 && tries < 10; tries++ {
		made := s.counts["checkpoints"]
		s.live(func() bool { return s.counts["checkpoints"] > made }, Patience)
		s.verifyCopies()
	}

	t.Logf("%v, of which the children took %v of processor time; rounds %v", time.Since(s.began).Round(time.Second), s.spent.Round(time.Second), s.Rounds)
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%8d %s", s.counts[name], name)
	}
	for _, name := range []string{"kills", "bookmarks of the feed", "gaps of the feed", "checkpoints checked", "restores checked"} {
		if s.counts[name] == 0 {
			t.Errorf("there were no %s", name)
		}
	}
	wantLevel(t, "one long life", longLife, slack)
	wantLevel(t, "all lives", s.samples, slack)
	// Loads, checkpoints, backups and the workload's own data come on top of the budget.
	if heap, limit := quantile(s.samples, 0.5)[liveHeap], s.Budget+16<<20+slack[liveHeap]; heap > limit {
		t.Errorf("the live heap is usually %d bytes, above %d", heap, limit)
	}
}

// progress goes from 0 to 1.
func (s *soak) progress() float64 {
	if *duration > 0 {
		return float64(time.Since(s.began)) / float64(*duration)
	}
	return float64(slices.Min(s.acked[:])) / float64(shortWindows*s.Window)
}

// killUntil kills children after a random number of rounds and, for one in four, maybe before the first.
func (s *soak) killUntil(progress float64) {
	for s.progress() < progress {
		last, limit := s.acked[0]+s.rng.IntN(max(s.Window/4, 600)), time.Hour
		if s.rng.IntN(4) == 0 {
			limit = time.Duration(s.rng.Int64N(int64(s.Window) * int64(30*time.Microsecond)))
		}
		s.live(func() bool { return s.acked[0] > last }, limit)
	}
}

// live runs a child until done or for at most limit, kills it, and checks what it leaves.
func (s *soak) live(done func() bool, limit time.Duration) {
	self, err1 := os.Executable()
	text, err2 := json.Marshal(s.orders)
	var complaints bytes.Buffer
	cmd := exec.CommandContext(s.t.Context(), self)
	// A concurrent collection takes all that is allocated meanwhile for live, which on a busy machine is much.
	cmd.Env, cmd.Stderr = append(os.Environ(), "GODEBUG=gcstoptheworld=1", ordersVar+"="+string(text)), &complaints
	out, err3 := cmd.StdoutPipe()
	Must(s.t, errors.Join(err1, err2, err3))
	if err := cmd.Start(); errors.Is(err, syscall.ENOEXEC) {
		s.t.Skipf("no child can be started here: %v", err)
	} else {
		Must(s.t, err)
	}
	kill := func() { _ = cmd.Process.Kill() } // it may have ended
	defer time.AfterFunc(limit, kill).Stop()
	watchdog := time.AfterFunc(10*Patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) })
	defer watchdog.Stop()
	before := s.acked
	for reports, r := json.NewDecoder(out), (report{}); reports.Decode(&r) == nil; r = (report{}) {
		watchdog.Reset(10 * Patience)
		if s.take(r); done() {
			kill()
		}
	}
	_ = cmd.Wait() // its state says why it ended
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL || complaints.Len() > 0 {
		s.t.Fatalf("the child failed at the rounds %v: %v\n%s", s.acked, cmd.ProcessState, &complaints)
	}
	s.spent += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if s.counts["kills"]++; s.acked == before {
		s.counts["kills before the first write"]++
	}
	s.verify()
}

func (s *soak) take(r report) {
	switch {
	case r.Event != "":
		s.counts[r.Event]++
	case r.Usage == nil:
		s.acked[r.Store] = r.Round
	case slices.Min(s.acked[:]) > 2*s.Window:
		if s.samples = append(s.samples, *r.Usage); *duration > 0 && len(s.samples)%10 == 0 {
			s.t.Logf("%v: rounds %v, %d kills, %q %v", time.Since(s.began).Round(time.Second), s.acked, s.counts["kills"], resourceNames, *r.Usage)
		}
	}
}

// verify only reads, so that the next child has the recovery to do, and may be killed in it.
func (s *soak) verify() {
	for i, name := range storeNames {
		n := s.lastRoundIn(filepath.Join(s.Dir, name, "store"), i, s.counts["kills"]%4 == 0)
		if n != s.acked[i] && n != s.acked[i]+1 {
			s.t.Fatalf("the %s store has round %d, and %d was acknowledged", name, n, s.acked[i])
		}
		s.Rounds[i], s.acked[i] = n, n
	}
	if s.counts["kills"]%10 == 0 {
		s.verifyCopies()
	}
}

func (s *soak) verifyCopies() {
	for i, name := range storeNames {
		if s.lastRoundIn(filepath.Join(s.Dir, name, "checkpoint"), i, true) >= 0 {
			s.counts["checkpoints checked"]++
		}
		restored, n := filepath.Join(s.Dir, "restored"), -1
		if err := restore(s.t, restored, i, backup.Dir(filepath.Join(s.Dir, name, "bucket"))); !errors.Is(err, backup.ErrNoBackup) {
			Must(s.t, err)
			n = s.lastRoundIn(restored, i, true)
			s.counts["restores checked"]++
		}
		if Must(s.t, os.RemoveAll(restored)); n < s.saved[i] || n > s.Rounds[i] {
			s.t.Fatalf("the %s bucket has round %d, after %d, and the store has %d", name, n, s.saved[i], s.Rounds[i])
		}
		s.saved[i] = n
	}
}

func restore(t *testing.T, dir string, store int, from backup.Bucket) error {
	return withItsKey(store, func(key []byte) error {
		return backup.Restore(t.Context(), dir, from, &backup.RestoreOptions{EncryptionKey: key})
	})
}

// lastRoundIn checks all that a store or a copy of it holds. Where there is none, it returns -1.
func (s *soak) lastRoundIn(dir string, store int, check bool) int {
	var round atomic.Int64
	db, err := openStore(dir, store, winnow.Options{ReadOnly: true, MemoryBudget: s.Budget, Now: func() time.Time { return timeOf(int(round.Load())) }})
	if errors.Is(err, fs.ErrNotExist) {
		return -1
	}
	Must(s.t, err)
	defer db.Close()
	n := LastRound(s.t, db)
	round.Store(int64(n))
	if s.wantWhole(s.t, db, n); check {
		Must(s.t, db.Check(s.t.Context()))
	}
	return n
}
