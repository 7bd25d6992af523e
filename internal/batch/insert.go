package batch

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/memtable"
)

// Insert adds a batch to m, after the write numbered seq. It works a few operations ahead, so
// that the index's cache misses overlap. It reports whether every operation is Plain.
func Insert(m *memtable.Table, data []byte, seq uint64) (plain bool) {
	var ops [16]base.Entry
	var hashes [len(ops)]uint64
	plain = true
	r := NewReader(data)
	for n := len(ops); n == len(ops); {
		for n = 0; n < len(ops) && r.Next(&ops[n]); n++ {
			hashes[n] = memtable.HashIn(ops[n].Keyspace, ops[n].Key)
		}
		for _, hash := range hashes[:n] {
			m.Prefetch(hash)
		}
		for i := range n {
			seq++
			ops[i].Seq = seq
			plain = plain && Plain(&ops[i])
			if ops[i].Kind != base.KindDrop {
				m.Add(&ops[i], hashes[i])
			}
		}
	}
	return plain
}

// Plain reports whether op is a put or a merge that does not expire.
func Plain(op *base.Entry) bool {
	return op.Expiry == base.Never && (op.Kind == base.KindPut || op.Kind == base.KindMerge)
}
