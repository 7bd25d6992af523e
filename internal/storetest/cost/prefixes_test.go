package cost

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/base"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// ownerPrefixes are the shapes of key that share a store. Only even owners have rows.
var ownerPrefixes = []func(owner int) []byte{
	func(owner int) []byte { return fmt.Appendf(nil, "user/%d/", owner) },
	func(owner int) []byte { return fmt.Appendf(nil, "order|%x|", owner) },
	func(owner int) []byte { return binary.BigEndian.AppendUint64([]byte{1}, uint64(owner)) },
}

var ownedValue = make([]byte, 40)

// An ownedStore has rows for owners of each shape.
type ownedStore struct {
	*winnow.DB
	t            *testing.T
	owners, rows int
}

func (s ownedStore) keys() int { return s.owners / 2 * s.rows * len(ownerPrefixes) }

func (s ownedStore) key(i int) []byte {
	shape, owner, row := i%len(ownerPrefixes), i/len(ownerPrefixes)/s.rows*2, i/len(ownerPrefixes)%s.rows
	key := ownerPrefixes[shape](owner)
	if key[0] == 1 {
		return binary.BigEndian.AppendUint64(key, uint64(i)*0x9E3779B97F4A7C15)
	}
	return fmt.Appendf(key, "item%d", row)
}

// flush leaves any compaction that is then due undone.
func (s ownedStore) flush(numbers []int) {
	for _, i := range numbers {
		Must(s.t, s.Put(s.key(i), ownedValue))
	}
	Must(s.t, s.Flush())
}

func (s ownedStore) put(numbers []int) {
	s.flush(numbers)
	Must(s.t, s.WaitForCompaction(s.t.Context()))
}

// wantSkips scans empty prefixes of each shape.
func (s ownedStore) wantSkips(state string, most float64) {
	const scans = 2000
	worst, runs := 0.0, len(Version(s.DB).Runs)
	for _, prefix := range ownerPrefixes {
		before := s.Stats().BlocksRead
		for i := range scans {
			if entries, err := ScanAll(s.Scan(winnow.Prefix(prefix(i*s.owners/scans|1)), ReverseIf(i%2 == 0))); len(entries) > 0 || err != nil {
				s.t.Fatalf("%s: an empty prefix has %d keys, and %v", state, len(entries), err)
			}
		}
		worst = max(worst, float64(s.Stats().BlocksRead-before)/scans)
	}
	f := s.Stats().Filter
	extra := float64(f.PrefixBytes) / float64(f.Bytes)
	s.t.Logf("%s, %d runs: %.3f blocks for an empty prefix, with %.1f%% more memory", state, runs, worst, 100*extra)
	if worst >= most || extra > 0.2 || f.ScanSkips == 0 {
		s.t.Errorf("%s: want under %v blocks, for at most 20%%, with the filters %+v", state, most, f)
	}
}

func TestEmptyPrefixesReadFewBlocksWithNoRule(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	for _, c := range []struct {
		rows             int
		compacted, above float64 // the most blocks with one run, and with more
	}{{2, 0.15, 0.45}, {4, 0.1, 0.1}, {8, 0.1, 0.1}, {50, 0.1, 0.1}} { // small groups use up the memory
		t.Run(fmt.Sprint(c.rows, " rows"), func(t *testing.T) {
			opts := &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: 256 << 10, Compression: winnow.NoCompression}
			s := ownedStore{MemStore(t, opts, Stepped), t, 80_000 / c.rows, c.rows}
			loader := s.NewLoader()
			for i := range s.keys() {
				Must(t, loader.Put(s.key(i), ownedValue))
			}
			Must(t, errors.Join(loader.Commit(t.Context()), s.Compact(t.Context(), winnow.Range{})))
			s.wantSkips("compacted", c.compacted)
			order := rand.New(rand.NewPCG(1, 2)).Perm(s.keys())
			s.put(order[:300])
			s.put(order[300:320])
			s.wantSkips("under two small flushes", c.above)
			for some := range slices.Chunk(order, 1500) {
				if s.put(some); len(Version(s.DB).Runs) == 5 {
					s.wantSkips("overwritten at random", c.above)
					return
				}
			}
			t.Error("the tree never had five runs")
		})
	}
}

// Each flush has a fifth of the keys, and so part of most groups. The fourth comes while the first
// three are being merged, as it does when writes are fast.
func TestEmptyPrefixesReadFewBlocksJustAfterARandomFill(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	for _, c := range []struct {
		rows int
		most float64
	}{{2, 0.7}, {4, 0.35}, {8, 0.1}, {50, 0.1}} {
		t.Run(fmt.Sprint(c.rows, " rows"), func(t *testing.T) {
			opts := &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: 2 << 20, Compression: winnow.NoCompression}
			fsys := faultfs.Inject(vfs.NewMem(), nil)
			s := ownedStore{MemStore(t, opts, Stepped, OnFS(fsys)), t, 32_000 / c.rows, c.rows}
			fifths := slices.Collect(slices.Chunk(rand.New(rand.NewPCG(1, 2)).Perm(s.keys()), s.keys()/5))
			s.put(fifths[0])
			s.put(fifths[1])
			s.flush(fifths[2])
			fsys.SetHook(func(op faultfs.Op) error {
				if faultfs.On("*.sst", faultfs.OpCreate)(op) {
					fsys.SetHook(nil)
					s.flush(fifths[3])
				}
				return nil
			})
			Must(t, s.WaitForCompaction(t.Context()))
			s.flush(fifths[4]) // and no more, since these two may outweigh the rest
			if v := Version(s.DB); len(v.Runs) != 3 || v.Runs[2].Entries != int64(3*s.keys()/5) {
				t.Fatalf("%d runs, want the last two flushes above the first three", len(v.Runs))
			}
			s.wantSkips("filled at random", c.most)
		})
	}
}

// Keys that have lent their bits are overwritten, and then dropped.
func TestPrefixesKeepToAFifthUnderOverwrites(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	opts := &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: 512 << 10, Compression: winnow.NoCompression}
	s := ownedStore{MemStore(t, opts, Stepped), t, 1000, 8}
	rng := rand.New(rand.NewPCG(1, 2))
	for pass := range 4 {
		for some := range slices.Chunk(rng.Perm(s.keys()), s.keys()/8) {
			s.put(some)
			if f := s.Stats().Filter; f.PrefixBytes == 0 || 5*f.PrefixBytes > f.Bytes {
				t.Fatalf("in pass %d the filters are %+v", pass, f)
			}
		}
	}
}

func TestKeysWithNoStructurePayNothingForPrefixes(t *testing.T) {
	SkipUnderRace(t)
	t.Parallel()
	for name, key := range map[string]func(n uint64) []byte{
		"hashes":  func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) },
		"hex":     func(n uint64) []byte { return fmt.Appendf(nil, "key-%016x", n) },
		"numbers": func(n uint64) []byte { return fmt.Appendf(nil, "%016d", n%50_000) },
	} {
		db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: 256 << 10}, Stepped)
		rng := rand.New(rand.NewPCG(3, 4))
		for i := range 20_000 {
			Must(t, db.Put(key(rng.Uint64()), nil))
			if i%1000 == 0 && db.Stats().Filter.PrefixBytes > 0 {
				t.Fatalf("%s: after %d keys the filters are %+v", name, i, db.Stats().Filter)
			}
		}
		Must(t, db.Compact(t.Context(), winnow.Range{}))
		if s := db.Stats(); s.Filter.PrefixBytes > 0 || s.Flushes < 3 || s.Format < base.Format2 {
			t.Errorf("%s: %+v", name, s)
		}
	}
}
