package winnow

import (
	"slices"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/testhook"
)

// The store's test suites are in other packages. This is all that they use beyond the API.
func init() {
	testhook.Winnow = testhook.Private[Options, DB, Batch, RepairReport]{
		Config:  (*Options).config,
		Open:    open,
		Engine:  func(db *DB) *engine.Engine { return db.engine },
		Repair:  repair,
		Reserve: func(b *Batch, bytes int) { b.ops.Data = slices.Grow(b.ops.Data, bytes) },
	}
}
