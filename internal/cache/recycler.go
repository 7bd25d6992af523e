package cache

import "github.com/winnow/winnow/internal/pin"

const (
	// Page sizes are multiples of pageUnit. Go's allocator then starts them on a cache line.
	pageUnit    = 256
	maxRecycled = 8 << 10
)

func class(n int) int { return (n + pageUnit - 1) / pageUnit }

func newPage(n int) []byte { return make([]byte, class(n)*pageUnit) }

// A recycler holds evicted pages until their readers are gone and then hands them out
// again. What it has no room for is left to the collector, which is always safe.
type recycler struct {
	pins  *pin.Set
	limit int64
	bytes int64

	retired  [][]byte // since draining was set
	draining [][]byte // retired in epoch or before
	epoch    uint64
	free     [maxRecycled/pageUnit + 1][][]byte
}

func (r *recycler) retire(page []byte) {
	if len(page) > maxRecycled {
		return
	}
	if r.trim(len(page)); r.bytes+int64(len(page)) <= r.limit {
		r.retired = append(r.retired, page)
		r.bytes += int64(len(page))
	}
}

// trim drops free pages, of sizes that are no longer asked for, until n more bytes fit.
func (r *recycler) trim(n int) {
	for c := 0; c < len(r.free) && r.bytes+int64(n) > r.limit; {
		if r.pop(c) == nil {
			c++
		}
	}
}

// backlogged reports whether one more retired page might be dropped.
func (r *recycler) backlogged() bool {
	return len(r.draining) > 0 && r.bytes+maxRecycled > r.limit
}

// stalled reports whether it is full, with pages that a reader may still be using.
func (r *recycler) stalled() bool {
	return r.bytes+maxRecycled > r.limit && len(r.retired)+len(r.draining) > 0 && !r.pins.Drained(r.epoch)
}

// take returns a page of at least n bytes, or nil.
func (r *recycler) take(n int) []byte {
	if n > maxRecycled {
		return nil
	}
	if len(r.free[class(n)]) == 0 && len(r.retired)+len(r.draining) > 0 && r.pins.Drained(r.epoch) {
		for _, page := range r.draining {
			r.free[class(len(page))] = append(r.free[class(len(page))], page)
		}
		clear(r.draining)
		r.draining, r.retired, r.epoch = r.retired, r.draining[:0], r.pins.Epoch()
	}
	return r.pop(class(n))
}

func (r *recycler) pop(class int) []byte {
	list := r.free[class]
	if len(list) == 0 {
		return nil
	}
	page := list[len(list)-1]
	list[len(list)-1], r.free[class] = nil, list[:len(list)-1]
	r.bytes -= int64(len(page))
	return page
}
