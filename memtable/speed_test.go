package memtable

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func randomKeys(count, distinct int) [][]byte {
	rng, keys := rand.New(rand.NewPCG(1, 1)), make([][]byte, count)
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "%016d", rng.IntN(distinct))
	}
	return keys
}

func BenchmarkTable(b *testing.B) {
	const writes = 300_000
	pool, value := NewPool(64<<20, 1), make([]byte, 100)
	for _, distinct := range []int{1 << 30, 50_000} {
		keys := randomKeys(writes, distinct)
		load := func() *Table {
			table := pool.New(0, 0)
			for i, key := range keys {
				put(table, uint64(i+1), key, value)
			}
			return table
		}
		b.Run(fmt.Sprint("add/", distinct), func(b *testing.B) {
			for b.Loop() {
				load().Release()
			}
		})
		b.Run(fmt.Sprint("get/", distinct), func(b *testing.B) {
			table := load()
			defer table.Release()
			var e base.Entry
			for b.Loop() {
				for _, key := range keys {
					table.Get(key, Hash(key), writes, &e)
				}
			}
		})
		b.Run(fmt.Sprint("add and scan/", distinct), func(b *testing.B) {
			var it Iterator
			for b.Loop() {
				table := load()
				it.Init(table, writes)
				for e := it.SeekGE(nil); e != nil; {
					e = it.Next()
				}
				table.Release()
			}
		})
	}
}
