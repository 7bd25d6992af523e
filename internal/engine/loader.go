package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

const (
	// loadBuilders is how many chunks may be turning into tables while another fills.
	loadBuilders = 2
	// loadFanIn is how many runs are merged at once.
	loadFanIn = 32
)

// Loader builds tables beside the store, and adds them to it in one step. It is for one
// goroutine at a time.
//
// It cuts its input into chunks, and writes each as tables, sorted. Chunks that follow
// each other in key order form one run, so sorted input is written once. Otherwise Commit
// merges the runs.
type Loader struct {
	engine  *Engine
	replace bool
	puts    int64
	loaded  int64
	charge  int64

	filling  *chunk
	building []*chunk            // oldest first
	runs     [][]*manifest.Table // oldest first
	err      error
}

// NewLoader returns a loader that adds to the store's content, or replaces it.
func (e *Engine) NewLoader(replace bool) *Loader {
	l := &Loader{engine: e, replace: replace, filling: new(chunk), err: e.writable()}
	l.charge = (1 + loadBuilders) * int64(l.chunkSize())
	e.shelf.Cache.Charge(l.charge)
	return l
}

func (l *Loader) chunkSize() int { return int(min(l.engine.MemtableSize/4, 64<<20)) }

// Add adds a put. One that breaks a limit is refused, and the load goes on without it.
func (l *Loader) Add(op *base.Entry) error {
	if l.err != nil {
		return l.err
	}
	if err := errors.Join(l.engine.Err(), base.CheckLimits(op)); err != nil {
		return err
	}
	if !l.filling.fits(op, l.chunkSize()) {
		if l.err = l.spill(); l.err != nil {
			return l.err
		}
	}
	l.filling.add(op, l.chunkSize())
	l.puts++
	return nil
}

// spill starts to build the chunk that is filling, and takes another.
func (l *Loader) spill() (err error) {
	c, e := l.filling, l.engine
	c.built = make(chan struct{})
	build := func() {
		defer close(c.built)
		c.err = e.life.call(context.Background(), func(ctx context.Context) (err error) {
			c.sort()
			c.tables, err = e.job.Write(ctx, e.picker.Load(e.Version()), keepExpired, c, nil)
			return err
		})
	}
	if e.Stepped {
		build()
	} else {
		go build()
	}
	if l.building, l.filling = append(l.building, c), new(chunk); len(l.building) > loadBuilders {
		l.filling, err = l.collect()
	}
	return err
}

// collect waits for the oldest chunk being built, takes its tables and returns it empty.
func (l *Loader) collect() (*chunk, error) {
	c := l.building[0]
	<-c.built
	l.building = slices.Delete(l.building, 0, 1)
	if n := len(l.runs) - 1; len(c.tables) > 0 {
		if n >= 0 && bytes.Compare(l.runs[n][len(l.runs[n])-1].Bounds.End, c.tables[0].Bounds.Start) <= 0 {
			l.runs[n] = append(l.runs[n], c.tables...)
		} else {
			l.runs = append(l.runs, c.tables)
		}
	}
	return &chunk{data: c.data[:0], index: c.index[:0]}, c.err
}

// Commit makes all that was added visible and durable, or none of it. It ends the load.
func (l *Loader) Commit(ctx context.Context) error {
	defer l.Close()
	if l.err != nil {
		return l.err
	}
	return l.engine.life.call(ctx, func(ctx context.Context) error {
		err := l.spill()
		for err == nil && len(l.building) > 0 {
			_, err = l.collect()
		}
		for err == nil && len(l.runs) > 1 {
			err = l.mergePass(ctx)
		}
		if err != nil {
			return err
		}
		tables := slices.Concat(l.runs...)
		l.runs = nil
		if err := l.engine.committer.ingest(ctx, tables, l.replace); err != nil {
			return err
		}
		l.loaded = manifest.Sum(tables).Entries
		l.puts -= l.loaded
		return nil
	})
}

// mergePass merges the runs in groups of neighbours, so that later ones stay later.
func (l *Loader) mergePass(ctx context.Context) error {
	e := l.engine
	for at := 0; at+1 < len(l.runs); at++ {
		group := l.runs[at:min(at+loadFanIn, len(l.runs))]
		var inputs []*manifest.Run
		for _, tables := range slices.Backward(group) {
			inputs = append(inputs, manifest.NewRun(manifest.Place{}, tables))
		}
		merged, err := e.job.Merge(ctx, e.picker.Load(e.Version(), inputs...), keepExpired)
		if err != nil {
			return err
		}
		e.tree.discard(slices.Concat(group...))
		l.runs = slices.Replace(l.runs, at, at+len(group), merged)
	}
	return nil
}

// Duplicates returns, after a Commit that succeeded, how many puts a later one replaced.
func (l *Loader) Duplicates() int64 {
	if l.loaded == 0 {
		return 0
	}
	return l.puts
}

// Close abandons whatever has not been committed.
func (l *Loader) Close() {
	for len(l.building) > 0 {
		_, _ = l.collect() // its tables are about to be removed
	}
	// If the store has closed, the next Open removes them.
	_ = l.engine.life.call(context.Background(), func(context.Context) error {
		l.engine.tree.discard(slices.Concat(l.runs...))
		return nil
	})
	l.engine.shelf.Cache.Charge(-l.charge)
	l.runs, l.filling, l.charge, l.err = nil, nil, 0, base.ErrClosed
}

// discard removes tables that were never part of the store.
func (t *tree) discard(tables []*manifest.Table) {
	t.stats.wrote(tables)
	for _, table := range tables {
		table.Close()
	}
	if t.janitor.removeAll(nil, paths(tables)) != nil {
		t.janitor.kick()
	}
}

// ingest adds a sorted run of tables as the newest write, or else removes them. If replace
// is set, a deletion of everything comes just before it.
//
// Everything earlier is flushed first, so the tables belong on top of level 0, and no log
// holds an older write that a crash could lose while the load survives.
func (c *committer) ingest(ctx context.Context, tables []*manifest.Table, replace bool) error {
	if len(tables) == 0 && !replace {
		return nil
	}
	err := c.flush(ctx) // most of the work, before writers are held up
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.freezeLocked()
		err = c.awaitRoom(ctx, 0)
	}
	edit, seq := new(manifest.Edit), c.lastSeq+2
	var eraser []*manifest.Table
	if err == nil && replace {
		version, readers := c.tree.survey()
		defer c.tree.releaseVersion(version)
		// A snapshot may be taken at any moment until the load is visible.
		readers.Snapshots = append(readers.Snapshots, c.lastSeq)
		plan := c.picker.Flush(version, base.Range{}, 0, seq-1)
		eraser, err = c.job.Write(ctx, plan, readers, new(chunk), []base.RangeTombstone{{Seq: seq - 1}})
		edit = plan.Edit(eraser)
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	all := slices.Concat(eraser, tables)
	if err != nil {
		c.tree.discard(all)
		return err
	}
	for _, t := range tables {
		t.BaseSeq = seq
	}
	edit.Add(manifest.Place{Order: seq}, tables...)
	edit.LastSeq = seq
	if err := c.tree.commit(edit, paths(all), nil); err != nil {
		// The edit may be on disk. A new log is named only by a manifest that settles that.
		c.logs.close()
		return err
	}
	c.lastSeq = seq
	c.stats.wrote(all)
	for _, t := range tables {
		c.userBytes.Add(t.RawBytes)
	}
	c.compactor.kick()
	return nil
}
