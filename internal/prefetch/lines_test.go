package prefetch

import "testing"

func TestLinesPastTheEndNeitherFaultNorAllocate(t *testing.T) {
	allocs := testing.AllocsPerRun(10, func() {
		var local byte
		Lines(&local, 1<<16)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
