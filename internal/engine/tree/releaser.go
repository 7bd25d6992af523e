package tree

import (
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/pin"
	"github.com/winnow/winnow/memtable"
)

// The viewReleaser frees the memtables of old views. It is apart from the fileCleaner because a
// writer is often waiting for that memory, and removing files can take long.
type viewReleaser struct {
	worker  *work.Worker
	pins    *pin.Set
	pool    *memtable.Pool
	cleaner *fileCleaner
	views   work.Queue[oldView]
}

type oldView struct {
	*View
	// replaced means that pinned readers may still find the view and take a reference to it.
	// Otherwise its last reference has ended.
	replaced bool
}

func newViewReleaser(group *work.Group, pins *pin.Set, pool *memtable.Pool, cleaner *fileCleaner) *viewReleaser {
	r := &viewReleaser{pins: pins, pool: pool, cleaner: cleaner}
	r.worker = group.NewWorker("recycling memory", 1, r.work)
	return r
}

func (r *viewReleaser) add(v oldView) {
	r.views.Add(v)
	r.worker.Kick()
}

func (r *viewReleaser) work() (bool, error) {
	views := r.views.Take()
	if len(views) == 0 {
		return false, nil
	}
	r.pins.Wait()
	for _, v := range views {
		if v.replaced && !v.refs.Disown() {
			continue
		}
		for _, m := range v.Mems {
			if m.views.Add(-1) == 0 {
				m.Release()
			}
		}
		r.cleaner.add(cleanup{holder: v.Keyspaces})
	}
	r.pool.Trim() // an idle store keeps no memory for memtables
	return true, nil
}
