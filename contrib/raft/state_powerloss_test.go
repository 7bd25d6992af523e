package winnowraft

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testhook"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// openOn opens a store on a disk in memory. It syncs nothing by the timer.
func openOn(t *testing.T, disk *faultfs.Disk, opts *winnow.Options) *winnow.DB {
	private := testhook.Winnow.(testhook.Private[winnow.Options, winnow.DB, winnow.Batch, winnow.RepairReport])
	opts.SyncInterval = 1 << 50
	cfg, err := private.Config(opts, "/store")
	must(t, err)
	cfg.FS = disk
	db, err := private.Open(cfg)
	must(t, err)
	return db
}

func configWithConcat() *Config {
	return &Config{
		Options:  &winnow.Options{MemoryBudget: 1 << 20, Merge: winnow.Concat()},
		Keyspace: func(string) *winnow.KeyspaceOptions { return &winnow.KeyspaceOptions{Merge: winnow.Concat()} },
	}
}

func stateOn(t *testing.T, disk *faultfs.Disk) *state {
	s := &state{cfg: configWithConcat(), keyspaces: map[string]*winnow.Keyspace{}}
	s.db = openOn(t, disk, s.cfg.stateOptions(s.clock.Load))
	must(t, s.load())
	return s
}

// randomEntries has conditions across keyspaces, keys that soon expire, drops, repeated proposals,
// and steps that a store refuses.
func randomEntries(random *rand.Rand, count int) (entries []entry) {
	keyspace := func() string { return []string{"", "a", "b"}[random.IntN(3)] }
	key := func() []byte { return []byte("klm")[random.IntN(4):] }
	now := int64(1e6)
	for serial := range uint64(count) {
		now += random.Int64N(clockStep)
		r := request{checks: []step{{kind: checkAbsent, keyspace: keyspace(), key: key()}}[:random.IntN(2)]}
		for range 1 + random.IntN(2) {
			r.writes = append(r.writes, step{
				kind:     []stepKind{writePut, writePut, writeMerge, writeMerge, writeDelete, writeDeleteRange}[random.IntN(6)],
				keyspace: keyspace(), key: key(), value: key(),
				expiry: []expiry{
					{}, {kind: expiresAsBefore}, {expiresAfter, 1 + random.Int64N(clockStep)}, {expiresAfter, 2 * clockStep}, {expiresAtTime, now - clockStep},
				}[random.IntN(5)],
			})
		}
		p := proposal{[]byte("session"), serial + 1, []request{r}}
		switch random.IntN(20) {
		case 0:
			p.requests = []request{{writes: []step{{kind: writeDrop, keyspace: "a"}}}}
		case 1:
			r.writes[len(r.writes)-1].key = make([]byte, winnow.MaxKeySize+1)
		case 2:
			if serial > 0 {
				p = entries[serial-1].proposal
			}
		}
		entries = append(entries, entry{time: now, proposal: p})
	}
	return entries
}

func contentOf(t *testing.T, s *state) string {
	var all strings.Builder
	for _, name := range append(s.names(), "") {
		for e, err := range s.keyspace(name).Scan(winnow.Range{}) {
			must(t, err)
			fmt.Fprintf(&all, "%s/%s=%s@%d ", name, e.Key, e.Value, e.Expiry.UnixMilli())
		}
	}
	return fmt.Sprint(s.names(), s.progress, all.String())
}

// The state is not synced, so a power loss takes entries back. They must then do what they did on the
// nodes that kept running, though keys have expired and keyspaces have come and gone since.
func TestEntriesDoTheSameAgainAfterAPowerLoss(t *testing.T) {
	t.Parallel()
	replayed := 0
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		entries := randomEntries(random, 150)
		steady := stateOn(t, faultfs.NewDisk(faultfs.Options{}))
		var want []string
		apply := func(s *state) string {
			outcomes, err := s.apply(s.progress.applied+1, entries[s.progress.applied])
			must(t, err)
			return fmt.Sprintf("%d %s", outcomes, contentOf(t, s))
		}
		for range entries {
			want = append(want, apply(steady))
		}
		must(t, steady.db.Close())

		disk := faultfs.NewDisk(faultfs.Options{})
		s := stateOn(t, disk)
		for reached := uint64(0); s.progress.applied < uint64(len(entries)); {
			index := s.progress.applied
			wantEqual(t, fmt.Sprint("seed ", seed, ", entry ", index+1), apply(s), want[index])
			if index < reached {
				replayed++
				continue
			}
			reached = index + 1
			switch random.IntN(8) {
			case 0:
				must(t, s.db.Compact(t.Context(), winnow.Range{}))
			case 1, 2:
				disk = disk.PowerLoss(random.Uint64())
				must(t, s.db.Close())
				before := s.clock.Load()
				s = stateOn(t, disk)
				// A compaction in the background may have dropped any key that had expired.
				if p := s.progress; p.clock() < min(before, p.lastExpiry) {
					t.Fatalf("seed %d: the clock went back from %d to %d, and a key expires at %d", seed, before, p.clock(), p.lastExpiry)
				}
			}
		}
		must(t, s.db.Close())
	}
	if replayed == 0 {
		t.Fatal("no power loss took an entry back")
	}
}

func TestVotesAndEntriesOutliveAPowerLoss(t *testing.T) {
	cfg, disk := configWithConcat(), faultfs.NewDisk(faultfs.Options{})
	open := func(disk *faultfs.Disk) *nodeLog {
		db := openOn(t, disk, cfg.logOptions())
		t.Cleanup(func() { must(t, db.Close()) })
		return &nodeLog{LogStore: newLogStore(t, db), writes: &retrier{ctx: t.Context(), cfg: cfg}}
	}
	log := open(disk)
	wantStored := func(want string) {
		t.Helper()
		for seed := range uint64(4) {
			after := open(disk.PowerLoss(seed))
			term, _ := after.GetUint64([]byte(termKey))
			voteTerm, _ := after.GetUint64([]byte(voteTermKey))
			candidate, _ := after.Get([]byte(voteCandidateKey))
			last, err := after.LastIndex()
			must(t, err)
			wantEqual(t, "the log", fmt.Sprintf("term %d, vote %d:%s, last %d", term, voteTerm, candidate, last), want)
		}
	}
	must(t, log.SetUint64([]byte(termKey), 2))
	must(t, log.SetUint64([]byte(voteTermKey), 2))
	wantStored("term 2, vote 0:, last 0")
	must(t, log.Set([]byte(voteCandidateKey), []byte("a")))
	wantStored("term 2, vote 2:a, last 0")
	must(t, log.StoreLogs([]*raft.Log{{Index: 1, Term: 2}, {Index: 2, Term: 2}}))
	wantStored("term 2, vote 2:a, last 2")
	must(t, log.DeleteRange(2, math.MaxUint64))
	wantStored("term 2, vote 2:a, last 1")
}
