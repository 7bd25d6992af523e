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

func (s ownedStore) put(numbers []int) {
	for _, i := range numbers {
		Must(s.t, s.Put(s.key(i), ownedValue))
	}
	Must(s.t, s.Flush())
	Must(s.t, s.WaitForCompaction(s.t.Context()))
}

// wantSkips scans empty prefixes of each shape.
func (s ownedStore) wantSkips(state string, most float64) {
	const scans = 1000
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
	}{{2, 0.15, 0.7}, {4, 0.1, 0.35}, {8, 0.1, 0.1}, {50, 0.1, 0.1}} { // small groups use up the memory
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
