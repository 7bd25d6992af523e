package records

import (
	"io"
	"runtime"
	"strings"
	"testing"
)

// The address space of a process keeps its garbage, so the test counts all that is allocated.
func TestRefusingARecordTakesLittleMoreMemoryThanTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	const limit = 16 << 20
	for _, c := range []struct {
		start, rest string
		size        int64
		opts        ReadOptions
		buffers     float64 // of the limit's size, that the format needs
	}{
		{"id,v\n1,", "\x01", limit - 100, ReadOptions{Key: "id"}, 1},
		{"key,value\n11,", "a", 3 * limit, ReadOptions{Hex: HexOn}, 2},
		{`{"id":1,"v":[`, "1,", 2 * limit, ReadOptions{Key: "id"}, 2},
	} {
		c.opts.MaxValue = limit
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := readAll(io.MultiReader(strings.NewReader(c.start), io.LimitReader(&endless{text: c.rest}, c.size)), c.opts)
		runtime.ReadMemStats(&after)
		used := float64(after.TotalAlloc-before.TotalAlloc) / limit
		if err == nil || !strings.Contains(err.Error(), "limit of 16777216 bytes") || used > 1.75*c.buffers {
			t.Errorf("%q: got %v, having allocated %.1f times the limit", c.start, err, used)
		}
	}
}
