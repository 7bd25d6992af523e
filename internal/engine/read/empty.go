package read

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
)

// At most so many empty ranges are kept, with so many bytes of keys.
const (
	maxEmptyRanges = 256
	maxEmptyBytes  = 256 << 10
)

// An emptyRange is a stretch in which a scan found only dead keys. A later scan can skip it, up
// to the first key that has been put there since. So the head of a queue is found at once, however
// many deletions lie before it, and no compaction has to be run for that.
type emptyRange struct {
	base.Range
	keyspace   uint32
	generation uint64 // of the view in which it was read
	seq        uint64 // at which it was read
	time       int64  // likewise, since expired keys count as dead
	entries    int    // about how many dead ones it has
}

// emptyRanges are the ranges that scans found empty last. They are kept in memory only.
type emptyRanges struct {
	list atomic.Pointer[[]*emptyRange] // oldest first
	mu   sync.Mutex                    // orders changes
}

// find returns the newest range around key that a read of state at time can skip, or nil.
func (rs *emptyRanges) find(keyspace uint32, key []byte, state tree.ReadState, time int64) (newest *emptyRange) {
	list := rs.list.Load()
	if list == nil {
		return nil
	}
	for _, r := range slices.Backward(*list) {
		holds := r.keyspace == keyspace && r.generation == state.View.Generation && r.seq <= state.Seq && r.time <= time
		if holds && (newest == nil || r.seq > newest.seq) && r.Contains(key) {
			newest = r
		}
	}
	return newest
}

// add keeps r, unless another scan is adding a range. If r has grown out of from, it takes its place.
func (rs *emptyRanges) add(r, from *emptyRange) {
	if !rs.mu.TryLock() {
		return
	}
	defer rs.mu.Unlock()
	kept, bytes := []*emptyRange{r}, len(r.Start)+len(r.End)
	if list := rs.list.Load(); list != nil {
		kept = slices.Grow(kept, len(*list))
		for _, old := range slices.Backward(*list) {
			if old == from && r.Covers(old.Range) {
				continue
			}
			if bytes += len(old.Start) + len(old.End); bytes > maxEmptyBytes || len(kept) == maxEmptyRanges {
				break
			}
			kept = append(kept, old)
		}
	}
	slices.Reverse(kept)
	rs.list.Store(&kept)
}
