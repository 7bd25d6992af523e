package memtable

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func put(t *Table, seq uint64, key, value []byte) {
	t.Add(&base.Entry{Key: key, Value: value, Seq: seq, Kind: base.KindPut, Expiry: base.Never}, Hash(key))
}

// keyShapes are hard for a radix sort or for a comparison of leading bytes.
var keyShapes = map[string]func(*rand.Rand) string{
	"numbers":       func(rng *rand.Rand) string { return fmt.Sprint(rng.IntN(3000)) },
	"zeros":         func(rng *rand.Rand) string { return strings.Repeat("\x00", rng.IntN(200)) },
	"shared prefix": func(rng *rand.Rand) string { return strings.Repeat("p", 40) + fmt.Sprint(rng.IntN(3000)) },
	"staircase":     func(rng *rand.Rand) string { return strings.Repeat("\xff", rng.IntN(150)) + fmt.Sprint(rng.IntN(9)) },
}

// fill adds entries until t is full, and returns them in the order of a dump.
func fill(t *Table, rng *rand.Rand, key func(*rand.Rand) string) (all []base.Entry) {
	for seq := uint64(1); ; seq++ {
		e := base.Entry{Key: []byte(key(rng)), Seq: seq, Kind: base.KindDelete, Expiry: base.Never}
		if rng.IntN(5) > 0 {
			e.Kind, e.Value = base.KindPut, bytes.Repeat([]byte{byte(seq)}, rng.IntN(1<<rng.IntN(12)))
			e.Expiry = []int64{base.Never, int64(seq)}[rng.IntN(2)]
		}
		if !t.Fits(1, len(e.Key)+len(e.Value)+11) {
			return slices.SortedFunc(slices.Values(all), func(a, b base.Entry) int {
				return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(b.Seq, a.Seq))
			})
		}
		t.Add(&e, Hash(e.Key))
		all = append(all, e)
	}
}

func same(a *base.Entry, b base.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Seq == b.Seq && a.Kind == b.Kind && a.Expiry == b.Expiry
}

func wantWalk(t *testing.T, what string, e *base.Entry, step func() *base.Entry, want []base.Entry) {
	t.Helper()
	for i, w := range want {
		if e == nil || !same(e, w) {
			t.Fatalf("%s: entry %d is %.60v, want key %q at %d", what, i, e, w.Key, w.Seq)
		}
		e = step()
	}
	if e != nil {
		t.Fatalf("%s goes on to %q", what, e.Key)
	}
}

func reversed(entries []base.Entry) []base.Entry {
	entries = slices.Clone(entries)
	slices.Reverse(entries)
	return entries
}

// Each table is made of the memory that the one before it released.
func TestEveryReadSeesTheVersionsOfItsSequenceNumber(t *testing.T) {
	pool := NewPool(512<<10, 2)
	var it Iterator
	for name, key := range keyShapes {
		rng, table := rand.New(rand.NewPCG(1, 1)), pool.New(0, 0)
		all := fill(table, rng, key)
		for _, seq := range []uint64{0, uint64(len(all) / 3), base.MaxSeq} {
			versions := slices.DeleteFunc(slices.Clone(all), func(e base.Entry) bool { return e.Seq > seq })
			dump := table.NewDump(seq)
			wantWalk(t, name+" dump", dump.SeekGE(nil), dump.Next, versions)
			dump.Close()

			newest := slices.CompactFunc(versions, func(a, b base.Entry) bool { return bytes.Equal(a.Key, b.Key) })
			it.Init(table, seq)
			wantWalk(t, name+" Last", it.Last(), it.Prev, reversed(newest))
			for range 30 {
				k := []byte(key(rng))
				at, found := slices.BinarySearchFunc(newest, k, func(e base.Entry, k []byte) int { return bytes.Compare(e.Key, k) })
				wantWalk(t, name+" SeekGE", it.SeekGE(k), it.Next, newest[at:])
				wantWalk(t, name+" SeekLT", it.SeekLT(k), it.Prev, reversed(newest[:at]))
				if e := new(base.Entry); table.Get(k, Hash(k), seq, e) != found || found && !same(e, newest[at]) {
					t.Fatalf("%s: Get(%q) at %d gives version %d", name, k, seq, e.Seq)
				}
			}
			it.Release()
		}
		table.Release()
	}
}

func TestReadersKeepUpWithTheWriter(t *testing.T) {
	const keys = 5000
	table := NewPool(1<<20, 1).New(0, 0)
	key := func(seq uint64) []byte { return fmt.Append(nil, seq*7919%keys) }
	var visible atomic.Uint64
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			var it Iterator
			for seq := uint64(0); seq < 2*keys; {
				seq = visible.Load()
				if e := new(base.Entry); seq > 0 && (!table.Get(key(seq), Hash(key(seq)), seq, e) || e.Seq != seq) {
					t.Errorf("write %d is not there", seq)
				}
				it.Init(table, seq)
				var n uint64
				for e := it.SeekGE(nil); e != nil && bytes.Equal(e.Value, key(e.Seq)); e = it.Next() {
					n++
				}
				if n != min(seq, keys) {
					t.Errorf("a scan at %d sees %d keys", seq, n)
				}
			}
		})
	}
	for seq := uint64(1); seq <= 2*keys; seq++ {
		put(table, seq, key(seq), key(seq))
		visible.Store(seq)
	}
	readers.Wait()
}

func TestTableHoldsTheBatchThatItWasMadeFor(t *testing.T) {
	for _, c := range []struct{ count, valueSize int }{{100_000, 0}, {40_000, 130}, {40, 200_000}, {1, 3 << 20}} {
		value, size := bytes.Repeat([]byte("v"), c.valueSize), c.count*(c.valueSize+8)
		table := NewPool(4<<10, 2).New(c.count, size)
		if !table.Fits(c.count, size) {
			t.Fatalf("%+v does not fit", c)
		}
		for i := range c.count {
			put(table, uint64(i+1), fmt.Append(nil, i), value)
		}
		for i := range c.count {
			if k, e := fmt.Append(nil, i), new(base.Entry); !table.Get(k, Hash(k), base.MaxSeq, e) || !bytes.Equal(e.Value, value) {
				t.Fatalf("%+v: key %d is lost", c, i)
			}
		}
	}
}
