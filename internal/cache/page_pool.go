package cache

import "github.com/winnow/winnow/internal/pin"

const (
	// Page sizes are multiples of pageUnit. Go's allocator then starts them on a cache line.
	pageUnit = 256
	// MaxRecycled is the size of the largest page that is used again. A larger one needs no pin.
	MaxRecycled = 8 << 10
)

func class(n int) int { return (n + pageUnit - 1) / pageUnit }

func newPage(n int) []byte { return make([]byte, class(n)*pageUnit) }

// A pagePool holds evicted pages until their readers are gone and then hands them out
// again. What it has no room for is left to the collector, which is always safe.
type pagePool struct {
	pins  *pin.Set
	limit int64
	bytes int64

	retired  [][]byte // since draining was set
	draining [][]byte // retired in epoch or before
	epoch    uint64
	free     [MaxRecycled/pageUnit + 1][][]byte
}

func (p *pagePool) retire(page []byte) {
	if len(page) > MaxRecycled {
		return
	}
	if p.trim(len(page)); p.bytes+int64(len(page)) <= p.limit {
		p.retired = append(p.retired, page)
		p.bytes += int64(len(page))
	}
}

// trim drops free pages, of sizes that are no longer asked for, until n more bytes fit.
func (p *pagePool) trim(n int) {
	for c := 0; c < len(p.free) && p.bytes+int64(n) > p.limit; {
		if p.pop(c) == nil {
			c++
		}
	}
}

// stalled reports whether it is full, with pages that a reader may still be using.
func (p *pagePool) stalled() bool {
	return p.bytes+MaxRecycled > p.limit && len(p.retired)+len(p.draining) > 0 && !p.pins.Drained(p.epoch)
}

// take returns a page of at least n bytes, or nil.
func (p *pagePool) take(n int) []byte {
	if n > MaxRecycled {
		return nil
	}
	if len(p.free[class(n)]) == 0 && len(p.retired)+len(p.draining) > 0 && p.pins.Drained(p.epoch) {
		for _, page := range p.draining {
			p.free[class(len(page))] = append(p.free[class(len(page))], page)
		}
		clear(p.draining)
		p.draining, p.retired = p.retired, p.draining[:0]
		p.epoch = p.pins.Epoch()
	}
	return p.pop(class(n))
}

func (p *pagePool) pop(class int) []byte {
	list := p.free[class]
	if len(list) == 0 {
		return nil
	}
	page := list[len(list)-1]
	list[len(list)-1] = nil
	p.free[class] = list[:len(list)-1]
	p.bytes -= int64(len(page))
	return page
}
