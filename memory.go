package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/engine"
)

// Memory is one budget for all the stores that have it as [Options.Memory]. They share one cache,
// the room for memtables, and a bound on the flushes and compactions that run at once. When the room
// runs short the largest memtable is flushed, whichever store has it, and an idle store keeps none.
//
// It needs no closing.
type Memory struct{ shared *engine.Memory }

// NewMemory returns a budget of so many bytes, at least 256 KiB.
func NewMemory(bytes int64) (*Memory, error) {
	if bytes < minMemoryBudget {
		return nil, fmt.Errorf("winnow: a Memory of %d bytes is less than the least, %d", bytes, minMemoryBudget)
	}
	return &Memory{engine.NewMemory(bytes)}, nil
}
