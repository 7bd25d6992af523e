package engine

import "sync"

// The recycler takes old views apart. It is a worker of its own because a writer is often
// waiting for a flushed memtable's memory, and removing files can take long.
type recycler struct {
	*worker
	janitor *janitor

	mu     sync.Mutex // guards what follows
	views  []oldView
	closed bool
}

type oldView struct {
	*view
	// owned means that the view has just been replaced, so pinned readers may still find it
	// and hold it. Otherwise its last hold has ended.
	owned bool
}

func newRecycler(j *janitor) *recycler {
	r := &recycler{janitor: j}
	r.worker = newWorker(j.env, "recycling memory", 1, r.work)
	return r
}

func (r *recycler) add(v oldView) {
	r.mu.Lock()
	if !r.closed {
		r.views = append(r.views, v)
	}
	r.mu.Unlock()
	r.kick()
}

func (r *recycler) work() (bool, error) {
	r.mu.Lock()
	views := r.views
	r.views = nil
	r.mu.Unlock()
	if len(views) == 0 {
		return false, nil
	}
	r.env.pins.Wait()
	for _, v := range views {
		if v.owned && !v.holds.Disown() {
			continue
		}
		for _, m := range v.mems {
			if m.views.Add(-1) == 0 {
				m.Release()
			}
		}
		r.janitor.add(chore{version: v.version})
	}
	return true, nil
}

func (r *recycler) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views, r.closed = nil, true
}
