package cache

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func content(i int) []byte { return bytes.Repeat([]byte{byte(i), byte(i >> 8)}, 500+i%3*200) }

func load(c *Cache, slots []Slot, i int) []byte {
	want := content(i)
	if page := slots[i].Page(len(want)); page != nil {
		return page
	}
	page, _ := c.Load(&slots[i], len(want), new([]byte), func(page []byte) error { copy(page, want); return nil })
	return page
}

func TestPagesStayIntactUnderAPinWhileOthersAreRecycled(t *testing.T) {
	const capacity = 256 << 10
	c, slots := New(capacity), make([]Slot, 150)
	var readers sync.WaitGroup
	for id := range 16 {
		readers.Go(func() {
			rng := rand.New(rand.NewPCG(1, uint64(id)))
			for range 1000 {
				i, j := rng.IntN(len(slots)), rng.IntN(200)
				p := c.Pins.Enter()
				page, block := load(c, slots, i), c.Block(7, int64(j))
				if block == nil {
					c.AddBlock(7, int64(j), content(j))
				}
				if runtime.Gosched(); !bytes.Equal(page, content(i)) || block != nil && !bytes.Equal(block, content(j)) {
					t.Errorf("page %d or block %d changed under a pin", i, j)
				}
				p.Leave()
			}
		})
	}
	if readers.Wait(); c.Bytes() > capacity || c.Bytes() < capacity/2 {
		t.Errorf("%d bytes are in use", c.Bytes())
	}
	c.Close()
	if _, err := c.Enter(); !errors.Is(err, base.ErrClosed) || c.Bytes() != 0 {
		t.Errorf("after Close: %v, and %d bytes", err, c.Bytes())
	}
}

func TestBlocksGiveWayToMetadataAndNotTheReverse(t *testing.T) {
	c, slots := New(256<<10), make([]Slot, 100)
	addBlocks := func() {
		for i := range 1000 {
			c.AddBlock(1, int64(i), content(i))
		}
	}
	addBlocks()
	for i := range slots {
		load(c, slots, i)
	}
	addBlocks()
	for i := range slots {
		if slots[i].Page(1) == nil {
			t.Fatalf("metadata page %d was evicted", i)
		}
	}
	before := c.Bytes()
	if c.Drop(slots); c.Bytes() > before-100_000 || slots[0].Page(1) != nil {
		t.Errorf("Drop left %d of %d bytes", c.Bytes(), before)
	}
}

func TestBlocksInUseOutlastAScan(t *testing.T) {
	const hot, reads = 20, 20_000
	c, hits := New(256<<10), 0
	for i := range reads {
		if c.Block(1, int64(i%hot)) != nil {
			hits++
		} else {
			c.AddBlock(1, int64(i%hot), content(0))
		}
		c.AddBlock(2, int64(i), content(0))
	}
	if hits < reads*9/10 {
		t.Errorf("%d hits in %d reads", hits, reads)
	}
}

func TestHugeCapacityCostsOnlyWhatIsCached(t *testing.T) {
	const blocks = 5000
	c, found := New(math.MaxInt64), 0
	for i := range blocks {
		c.AddBlock(1, int64(i)*1400, content(i))
	}
	for i := range blocks {
		if block := c.Block(1, int64(i)*1400); bytes.Equal(block, content(i)) {
			found++
		} else if block != nil {
			t.Fatalf("block %d is another's", i)
		}
	}
	if found < blocks*9/10 || c.Bytes() > blocks*2500 {
		t.Errorf("%d of %d blocks are kept, in %d bytes", found, blocks, c.Bytes())
	}
}

func TestFailedLoadLeavesItsSlotEmpty(t *testing.T) {
	var s Slot
	c, fault := New(1<<20), errors.New("fault")
	if _, err := c.Load(&s, 100, nil, func([]byte) error { return fault }); !errors.Is(err, fault) || s.Page(100) != nil || c.Bytes() != 0 {
		t.Errorf("error %v, with %d bytes cached", err, c.Bytes())
	}
}

func TestHitTakesNoLock(t *testing.T) {
	c, slots := New(1<<20), make([]Slot, 1)
	load(c, slots, 0)
	c.AddBlock(1, 2, content(3))
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.Enter()
	if err != nil || slots[0].Page(1) == nil || c.Block(1, 2) == nil {
		t.Fatalf("no hit, with error %v", err)
	}
	c.AddBlock(1, 4, content(5)) // declines rather than wait
	p.Leave()
}

func TestLoadsBehindASlowReaderMakeNoGarbage(t *testing.T) {
	c, slots := New(256<<10), make([]Slot, 1000)
	var scratch []byte
	loadAll := func() {
		for i := range slots {
			if slots[i].Page(1) != nil {
				continue
			}
			page, err := c.Load(&slots[i], 1000, &scratch, func(page []byte) error { page[0] = byte(i); return nil })
			if err != nil || len(page) != 1000 || page[0] != byte(i) {
				t.Fatalf("page %d is wrong (error: %v)", i, err)
			}
		}
	}
	slow := c.Pins.Enter()
	if allocs := testing.AllocsPerRun(3, loadAll); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
	slow.Leave()
	if loadAll(); slots[len(slots)-1].Page(1) == nil {
		t.Error("nothing is cached after the reader has left")
	}
}

func TestLoadIntoADroppedSlotIsServedButNotCached(t *testing.T) {
	c, slots := New(1<<20), make([]Slot, 2)
	for i, scratch := range []*[]byte{nil, new([]byte)} { // the second slot is dropped before its load begins
		page, err := c.Load(&slots[i], 10_000, scratch, func(page []byte) error {
			c.Drop(slots)
			page[9999] = 7
			return nil
		})
		if err != nil || page[9999] != 7 || slots[i].Page(1) != nil || c.Bytes() != 0 {
			t.Errorf("load %d: error %v, with %d bytes cached", i, err, c.Bytes())
		}
	}
}
