// Package load builds tables beside a store, and adds them to it in one step.
//
// Until that step the tables are in no manifest, so a crash leaves only orphans. The package has
// no locks: a chunk belongs to one goroutine at a time.
package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

const (
	// loadBuilders is how many chunks may be turning into tables while another fills.
	loadBuilders = 2
	// loadFanIn is how many runs are merged at once.
	loadFanIn = 32
)

// Parts are what a Loader works with.
type Parts struct {
	Group     *work.Group
	Tree      *tree.Tree
	Writer    *background.Writer
	Committer *commit.Committer
	Counters  *metrics.Counters
}

// Loader is one bulk load. It is for one goroutine at a time.
//
// It cuts its input into chunks, and writes each as tables, sorted. Chunks that follow
// each other in key order form one run, so sorted input is written once. Otherwise Commit
// merges the runs.
type Loader struct {
	parts    Parts
	ctx      context.Context // of the chunks being built
	cancel   context.CancelCauseFunc
	keyspace uint32
	replace  bool
	puts     int64
	loaded   int64
	charge   int64

	filling  *chunk
	building []*chunk            // oldest first
	runs     [][]*manifest.Table // oldest first
	err      error
}

// New returns a loader that adds to a keyspace's content, or replaces it.
func New(p Parts, keyspace uint32, replace bool) *Loader {
	l := &Loader{parts: p, keyspace: keyspace, replace: replace, filling: new(chunk), err: p.Committer.Writable()}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.charge = (1 + loadBuilders) * int64(l.chunkSize())
	p.Tree.Tables.Cache.Charge(l.charge)
	return l
}

func (l *Loader) chunkSize() int { return int(min(l.parts.Writer.MemtableSize/4, 64<<20)) }

// Add adds a put. One that breaks a limit is refused, and the load goes on without it.
func (l *Loader) Add(op *base.Entry) error {
	if l.err != nil {
		return l.err
	}
	op.Keyspace = l.keyspace
	err := l.parts.Committer.Check(op)
	if op.Keyspace = 0; err != nil {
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
	c, p := l.filling, l.parts
	c.built = make(chan struct{})
	build := func() {
		defer close(c.built)
		c.err = p.Group.Call(l.ctx, func(ctx context.Context) error {
			k, err := p.Tree.Peek().Keyspace(l.keyspace)
			if err != nil {
				return err
			}
			c.sort()
			plan := p.Writer.Picker(k).Load(k.Version)
			c.tables, err = p.Writer.Until(ctx).Job(k).Write(ctx, plan, background.KeepExpired, c, nil)
			p.Counters.Wrote(c.tables)
			return err
		})
	}
	if p.Group.Stepped() {
		build()
	} else {
		go build()
	}
	l.building = append(l.building, c)
	l.filling = new(chunk)
	if len(l.building) > loadBuilders {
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
	p := l.parts
	defer context.AfterFunc(ctx, func() { l.cancel(context.Cause(ctx)) })()
	if err := p.Group.Call(ctx, l.makeOneRun); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	tables, replace := slices.Concat(l.runs...), l.replace
	var reached atomic.Bool // Ingest, which then owns the tables
	err := p.Group.CallDetached(ctx, func(ctx context.Context) error {
		reached.Store(true)
		return p.Committer.Ingest(ctx, p.Writer.Until(ctx), l.keyspace, tables, replace)
	})
	if reached.Load() || errors.Is(err, work.ErrDetached) {
		l.runs = nil
	}
	if errors.Is(err, work.ErrDetached) {
		return fmt.Errorf("winnow: the load is waiting for a sync, and may yet succeed: %w", err)
	} else if err != nil {
		return err
	}
	l.loaded = manifest.Sum(tables).Entries
	l.puts -= l.loaded
	return nil
}

func (l *Loader) makeOneRun(ctx context.Context) error {
	k, err := l.parts.Tree.Peek().Keyspace(l.keyspace)
	if err == nil {
		err = l.spill()
	}
	for err == nil && len(l.building) > 0 {
		_, err = l.collect()
	}
	for err == nil && len(l.runs) > 1 {
		err = l.mergePass(ctx, k)
	}
	if err == nil && len(l.runs) == 1 {
		err = l.joinTables(ctx, k)
	}
	return err
}

// mergePass merges the runs in groups of neighbours, so that later ones stay later.
func (l *Loader) mergePass(ctx context.Context, k *manifest.Keyspace) error {
	p := l.parts
	for at := 0; at+1 < len(l.runs); at++ {
		group := l.runs[at:min(at+loadFanIn, len(l.runs))]
		var inputs []*manifest.Run
		for _, tables := range slices.Backward(group) {
			inputs = append(inputs, manifest.NewRun(manifest.Place{}, tables))
		}
		merged, err := l.merge(ctx, k, p.Writer.Picker(k).Load(k.Version, inputs...))
		if err != nil {
			return err
		}
		p.Tree.Discard(slices.Concat(group...), merged...)
		l.runs = slices.Replace(l.runs, at, at+len(group), merged)
	}
	return nil
}

// joinTables makes the one run's tables fewer, if a small budget has cut a large load into too many.
func (l *Loader) joinTables(ctx context.Context, k *manifest.Keyspace) error {
	p, at := l.parts, 0
	for _, plan := range p.Writer.Picker(k).JoinLoaded(k.Version, slices.Clone(l.runs[0])) {
		joined, err := l.merge(ctx, k, plan)
		if err != nil {
			return err
		}
		group := plan.Inputs[0].Tables
		l.runs[0] = slices.Replace(l.runs[0], at, at+len(group), joined...)
		p.Tree.Discard(group, l.runs[0]...)
		at += len(joined)
	}
	return nil
}

func (l *Loader) merge(ctx context.Context, k *manifest.Keyspace, plan *compaction.Plan) ([]*manifest.Table, error) {
	tables, err := l.parts.Writer.Until(ctx).Job(k).Merge(ctx, plan, background.KeepExpired)
	l.parts.Counters.Wrote(tables)
	return tables, err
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
	l.cancel(base.ErrClosed)
	for len(l.building) > 0 {
		_, _ = l.collect() // its tables are about to be removed
	}
	// If the store has closed, the next Open removes them.
	_ = l.parts.Group.Call(context.Background(), func(context.Context) error {
		l.parts.Tree.Discard(slices.Concat(l.runs...))
		return nil
	})
	l.parts.Tree.Tables.Cache.Charge(-l.charge)
	l.charge = 0
	l.runs, l.filling = nil, nil
	l.err = base.ErrClosed
}
