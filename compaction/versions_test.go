package compaction

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// read returns what a reader at seq and now sees of key, in entries that go from newest to
// oldest and lie over the value beneath.
func read(entries []base.Entry, spans []base.RangeTombstone, key []byte, seq uint64, now int64, beneath string) string {
	var deleted uint64
	for _, span := range spans {
		if span.Contains(key) && span.Seq <= seq {
			deleted, beneath = max(deleted, span.Seq), ""
		}
	}
	for _, e := range entries {
		if string(e.Key) == string(key) && e.Seq <= seq {
			if e.Seq < deleted || e.Expiry <= now {
				return ""
			}
			return string(e.Value)
		}
	}
	return beneath
}

func drawHistory(rng *rand.Rand, keys int) (entries []base.Entry, spans []base.RangeTombstone, readers Readers) {
	readers.Time = 5
	readers.Validated = uint64(rng.IntN(30))
	for seq := uint64(1); seq <= 20; seq++ {
		key := byte(rng.IntN(keys))
		switch e := (base.Entry{Key: []byte{key}, Seq: seq, Expiry: base.Never}); rng.IntN(8) {
		case 0:
			spans = append(spans, base.RangeTombstone{Range: base.Range{Start: e.Key, End: []byte{key + byte(1+rng.IntN(3))}}, Seq: seq})
		case 1, 2:
			entries = append(entries, e)
		default:
			e.Kind, e.Value, e.Expiry = base.KindPut, []byte{byte(seq)}, []int64{base.Never, base.Never, 5, 6}[rng.IntN(4)]
			entries = append(entries, e)
		}
		if rng.IntN(10) == 0 {
			readers.Snapshots = append(readers.Snapshots, seq)
		}
	}
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b base.Entry) int { return int(a.Key[0]) - int(b.Key[0]) })
	return entries, spans, readers
}

func TestVersionFilterChangesNothingThatAReaderSeesAndKeepsLittleElse(t *testing.T) {
	const keys = 5
	rng := rand.New(rand.NewPCG(1, 1))
	for round := range 3000 {
		entries, spans, readers := drawHistory(rng, keys)
		plan, beneath := new(Plan), ""
		if round%2 == 0 {
			plan.older, beneath = []*manifest.Run{manifest.NewRun(manifest.Place{}, []*manifest.Table{new(manifest.Table)})}, "older"
		}
		s := newVersionFilter(plan, readers, slices.Clone(spans))
		var kept []base.Entry
		for i := range entries {
			_ = s.pass(&entries[i], new(base.Entry), func(e *base.Entry, _ decision) error {
				kept = append(kept, *e)
				kept[len(kept)-1].Key = slices.Clone(e.Key)
				return nil
			})
		}
		keptSpans, live := slices.Concat(s.keptTombstones()...), 0
		for _, seq := range append(readers.Snapshots, base.MaxSeq) {
			for i := range 2 * keys {
				key, now := []byte{byte(i / 2)}, readers.Time+int64(i%2)
				want := read(entries, spans, key, seq, now, beneath)
				if got := read(kept, keptSpans, key, seq, now, beneath); got != want {
					t.Fatalf("round %d: key %v at %d is %q, want %q", round, key, seq, got, want)
				}
				if want != "" && now == readers.Time {
					live++
				}
			}
		}
		bare := beneath == "" && len(readers.Snapshots) == 0
		if len(kept) > keys*(1+len(readers.Snapshots)) || bare && len(kept)+len(keptSpans) != live {
			t.Fatalf("round %d keeps %d entries and %d spans for %d values", round, len(kept), len(keptSpans), live)
		}
	}
}
